/* The declarations of pbd.h. cffi reads this file too: include pbd.h instead. */

enum { PBD_MAX_SIZE = 4 };

/* Smaller matrices lie in the top left corner. */
typedef struct {
    double at[4][4];
} pbd_matrix;

/* To begin, set `size` (1 to 4), `mean` and `covariance`, and leave `spread` at zero. */
typedef struct {
    int size;
    double mean[4];        /* m: the mean of the future mean */
    pbd_matrix covariance; /* Sigma: what will still be unknown; rewards on uncertainty use it */
    pbd_matrix spread;     /* S: the covariance of the future mean; rewards on the state use S + Sigma */
} pbd_belief;

typedef struct {
    pbd_matrix transition, noise; /* G and R */
    double shift[4];              /* Bu */
} pbd_motion;

typedef struct {
    int size;                  /* of a reading, 0 to 4 */
    pbd_matrix measure, noise; /* H, and Q, which must be positive definite */
} pbd_sensor;

/* p(z | theta) = exp(z theta - beta(theta) + kappa(z)) with theta = W(x), all taken at the predicted mean. */
typedef struct {
    int size;
    pbd_matrix link;      /* Y = dW/dx */
    double expected[4];   /* beta' */
    pbd_matrix curvature; /* beta'', which must be positive definite */
} pbd_family;

/* Any number of steps as one map, from Sigma to P + A Sigma (I + J Sigma)^-1 A^T. */
typedef struct {
    int size;
    pbd_matrix carry, added, information; /* A, P and J */
} pbd_transfer;

/* One step of a forecast is pbd_move, then pbd_expect if there will be a reading. */
void pbd_move(pbd_belief *belief, const pbd_motion *motion);
void pbd_expect(pbd_belief *belief, const pbd_sensor *sensor);

/* The belief whose mean lies at `normals`, `size` draws from N(0, 1). Its spread is zero. */
pbd_belief pbd_draw(const pbd_belief *forecast, const double *normals);

/* The Kalman update for a reading that has arrived. Returns the log of the reading's density. */
double pbd_observe(pbd_belief *belief, const pbd_sensor *sensor, const double *reading);

/* The Gaussian sensor that informs as much as the family's, for forecasts; and the update for its reading. */
pbd_sensor pbd_family_sensor(const pbd_family *family);
void pbd_family_observe(pbd_belief *belief, const pbd_family *family, const double *reading);

/* A move and then a reading; a sensor of size 0 reads nothing. G need not be invertible. */
pbd_transfer pbd_transfer_step(int size, const pbd_motion *motion, const pbd_sensor *sensor);
pbd_transfer pbd_transfer_join(const pbd_transfer *first, const pbd_transfer *second);
/* `step` taken `count` times, in log(count) joins. */
pbd_transfer pbd_transfer_repeat(const pbd_transfer *step, int count);
pbd_matrix pbd_transfer_apply(const pbd_transfer *transfer, const pbd_matrix *covariance);

/* `count` moves, each with a reading, at the cost of log(count). */
void pbd_repeat(pbd_belief *belief, const pbd_motion *motion, const pbd_sensor *sensor, int count);

/* The variance Q of a bit that is 1 with chance 1/2 + (x - 1/2) `efficiency`, as a reading with H =
 * `efficiency`. With `variance` 0 this is the exponential-family update. For an x that is itself 0 or 1, pass
 * its variance, and the update's mean is Bayes's. */
double pbd_bit_noise(double mean, double variance, double efficiency);
