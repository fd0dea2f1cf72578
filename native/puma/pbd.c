#include "pbd.h"

#include <math.h>
#include <stddef.h>

/* Every helper takes the sizes that are in use, reads only that corner and leaves zeros outside it. */
typedef pbd_matrix matrix;
#define EACH(i, count) for (int i = 0; i < (count) && i < PBD_MAX_SIZE; i++)

static const double LOG_TWO_PI = 1.8378770664093453;
static const double NO_VARIANCE = 1e-12; /* as a share: what rounding leaves of a direction that has none */

static inline matrix identity(int n)
{
    matrix c = {0};
    EACH(i, n) c.at[i][i] = 1;
    return c;
}

static inline matrix transposed(matrix a)
{
    matrix c;
    EACH(i, PBD_MAX_SIZE) EACH(j, PBD_MAX_SIZE) c.at[i][j] = a.at[j][i];
    return c;
}

static inline matrix product(matrix a, matrix b, int rows, int inner, int columns)
{
    matrix c = {0};
    EACH(i, rows) EACH(k, inner) EACH(j, columns) c.at[i][j] += a.at[i][k] * b.at[k][j];
    return c;
}

static inline matrix times(matrix a, matrix b, int n) { return product(a, b, n, n, n); }

static inline matrix plus(matrix a, double scale, matrix b, int n)
{
    matrix c = {0};
    EACH(i, n) EACH(j, n) c.at[i][j] = a.at[i][j] + scale * b.at[i][j];
    return c;
}

/* A B A^T for a symmetric B. Rounding cannot make the result lopsided. */
static inline matrix sandwich(matrix a, matrix b, int rows, int inner)
{
    matrix ab = product(a, b, rows, inner, inner), c = {0};
    EACH(i, rows) EACH(j, i + 1)
    {
        EACH(k, inner) c.at[i][j] += ab.at[i][k] * a.at[j][k];
        c.at[j][i] = c.at[i][j];
    }
    return c;
}

static inline void swap(double *a, double *b)
{
    double was = *a;
    *a = *b, *b = was;
}

/* Gauss-Jordan with row pivoting. `determinant`, if not NULL, is multiplied by the size of a's. */
static matrix inverse(matrix a, int n, double *determinant)
{
    matrix c = identity(n);
    EACH(k, n)
    {
        int largest = k;
        EACH(i, n) largest = i > k && fabs(a.at[i][k]) > fabs(a.at[largest][k]) ? i : largest;
        EACH(j, n) swap(&a.at[k][j], &a.at[largest][j]), swap(&c.at[k][j], &c.at[largest][j]);
        if (determinant)
            *determinant *= fabs(a.at[k][k]);
        double scale = 1 / a.at[k][k];
        EACH(j, n) a.at[k][j] *= scale, c.at[k][j] *= scale;
        EACH(i, n)
        {
            double factor = i == k ? 0 : a.at[i][k];
            EACH(j, n) a.at[i][j] -= factor * a.at[k][j], c.at[i][j] -= factor * c.at[k][j];
        }
    }
    return c;
}

/* (I + AB)^-1, which always exists for positive semidefinite A and B. */
static matrix damping(matrix a, matrix b, int n)
{
    return inverse(plus(identity(n), 1, times(a, b, n), n), n, NULL);
}

static void move_mean(pbd_belief *b, const pbd_motion *motion)
{
    double moved[PBD_MAX_SIZE] = {0};
    EACH(i, b->size) EACH(j, b->size) moved[i] += motion->transition.at[i][j] * b->mean[j];
    EACH(i, b->size) b->mean[i] = moved[i] + motion->shift[i];
}

static matrix moved_covariance(matrix covariance, const pbd_motion *motion, int n)
{
    return plus(sandwich(motion->transition, covariance, n, n), 1, motion->noise, n);
}

void pbd_move(pbd_belief *b, const pbd_motion *motion)
{
    move_mean(b, motion);
    b->covariance = moved_covariance(b->covariance, motion, b->size);
    b->spread = sandwich(motion->transition, b->spread, b->size, b->size);
}

typedef struct {
    matrix gain, precision; /* K, and the inverse of the innovation's covariance */
    matrix learned;         /* K H Sigma */
    double determinant;     /* of the innovation's covariance */
} update;

static update update_covariance(pbd_belief *b, const pbd_sensor *sensor)
{
    int n = b->size, m = sensor->size;
    update u = {.determinant = 1};
    matrix innovation = plus(sandwich(sensor->measure, b->covariance, m, n), 1, sensor->noise, m);
    u.precision = inverse(innovation, m, &u.determinant);
    u.gain = product(product(b->covariance, transposed(sensor->measure), n, n, m), u.precision, n, m, m);
    u.learned = sandwich(u.gain, innovation, n, m);
    /* Joseph's form, since Sigma - K H Sigma can go negative after a sharp reading. */
    matrix kept = plus(identity(n), -1, product(u.gain, sensor->measure, n, m, n), n);
    b->covariance = plus(sandwich(kept, b->covariance, n, n), 1, sandwich(u.gain, sensor->noise, n, m), n);
    return u;
}

void pbd_expect(pbd_belief *b, const pbd_sensor *sensor)
{
    matrix learned = update_covariance(b, sensor).learned;
    b->spread = plus(b->spread, 1, learned, b->size);
}

pbd_belief pbd_draw(const pbd_belief *forecast, const double *normals)
{
    pbd_belief b = *forecast;
    matrix rest = b.spread;
    /* Cholesky's columns one by one. The spread is singular until every direction has been sensed. */
    EACH(k, b.size)
    {
        if (!(rest.at[k][k] > NO_VARIANCE * fabs(b.spread.at[k][k])))
            continue;
        double column[PBD_MAX_SIZE], scale = 1 / sqrt(rest.at[k][k]);
        EACH(i, b.size) column[i] = rest.at[i][k] * scale, b.mean[i] += column[i] * normals[k];
        EACH(i, b.size) EACH(j, b.size) rest.at[i][j] -= column[i] * column[j];
    }
    b.spread = (matrix){0};
    return b;
}

static double absorb(pbd_belief *b, const pbd_sensor *sensor, const double *innovation)
{
    update u = update_covariance(b, sensor);
    double surprise = 0;
    EACH(i, b->size) EACH(j, sensor->size) b->mean[i] += u.gain.at[i][j] * innovation[j];
    EACH(i, sensor->size)
    EACH(j, sensor->size) surprise += innovation[i] * u.precision.at[i][j] * innovation[j];
    return -0.5 * (surprise + log(u.determinant) + sensor->size * LOG_TWO_PI);
}

double pbd_observe(pbd_belief *b, const pbd_sensor *sensor, const double *reading)
{
    double innovation[PBD_MAX_SIZE] = {0};
    EACH(i, sensor->size)
    {
        innovation[i] = reading[i];
        EACH(j, b->size) innovation[i] -= sensor->measure.at[i][j] * b->mean[j];
    }
    return absorb(b, sensor, innovation);
}

pbd_sensor pbd_family_sensor(const pbd_family *family)
{
    return (pbd_sensor){family->size, family->link, inverse(family->curvature, family->size, NULL)};
}

void pbd_family_observe(pbd_belief *b, const pbd_family *family, const double *reading)
{
    pbd_sensor sensor = pbd_family_sensor(family);
    double innovation[PBD_MAX_SIZE] = {0};
    EACH(i, sensor.size)
    EACH(j, sensor.size) innovation[i] += sensor.noise.at[i][j] * (reading[j] - family->expected[j]);
    absorb(b, &sensor, innovation);
}

pbd_transfer pbd_transfer_step(int n, const pbd_motion *motion, const pbd_sensor *sensor)
{
    matrix precision = inverse(sensor->noise, sensor->size, NULL);
    pbd_transfer move = {.size = n, .carry = motion->transition, .added = motion->noise};
    pbd_transfer read = {.size = n,
                         .carry = identity(n),
                         .information = sandwich(transposed(sensor->measure), precision, n, sensor->size)};
    return pbd_transfer_join(&move, &read);
}

pbd_transfer pbd_transfer_join(const pbd_transfer *first, const pbd_transfer *second)
{
    int n = first->size;
    matrix w = damping(first->added, second->information, n);
    matrix added = sandwich(second->carry, times(w, first->added, n), n, n);
    matrix information = sandwich(transposed(first->carry), times(second->information, w, n), n, n);
    return (pbd_transfer){n, times(second->carry, times(w, first->carry, n), n),
                          plus(second->added, 1, added, n), plus(first->information, 1, information, n)};
}

pbd_transfer pbd_transfer_repeat(const pbd_transfer *step, int count)
{
    pbd_transfer all = {.size = step->size, .carry = identity(step->size)}, doubled = *step;
    for (; count > 0; count /= 2) {
        if (count % 2)
            all = pbd_transfer_join(&all, &doubled);
        if (count > 1)
            doubled = pbd_transfer_join(&doubled, &doubled);
    }
    return all;
}

pbd_matrix pbd_transfer_apply(const pbd_transfer *t, const pbd_matrix *covariance)
{
    int n = t->size;
    matrix informed = times(damping(*covariance, t->information, n), *covariance, n);
    return plus(t->added, 1, sandwich(t->carry, informed, n, n), n);
}

/* S + Sigma is the covariance with no readings at all, so S needs no recursion of its own. */
void pbd_repeat(pbd_belief *b, const pbd_motion *motion, const pbd_sensor *sensor, int count)
{
    int n = b->size;
    pbd_transfer step = pbd_transfer_step(n, motion, sensor), all = pbd_transfer_repeat(&step, count);
    matrix unseen = plus(b->covariance, 1, b->spread, n);
    for (pbd_motion doubled = *motion; count > 0; count /= 2) {
        if (count % 2) {
            move_mean(b, &doubled);
            unseen = moved_covariance(unseen, &doubled, n);
        }
        pbd_belief shift = {.size = n};
        EACH(i, n) shift.mean[i] = doubled.shift[i];
        move_mean(&shift, &doubled);
        EACH(i, n) doubled.shift[i] = shift.mean[i];
        doubled.noise = moved_covariance(doubled.noise, &doubled, n);
        doubled.transition = times(doubled.transition, doubled.transition, n);
    }
    b->covariance = pbd_transfer_apply(&all, &b->covariance);
    b->spread = plus(unseen, -1, b->covariance, n);
}

double pbd_bit_noise(double mean, double variance, double efficiency)
{
    double chance = 0.5 + (mean - 0.5) * efficiency;
    double noise = chance * (1 - chance) - efficiency * efficiency * variance;
    return noise > 1e-9 ? noise : 1e-9;
}
