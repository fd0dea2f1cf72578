/* Include it after solver/abt.c. */
#include "check.h"

/* Rebuilds the tree from the stored episodes alone. Every node and every edge must come out the same. */
static void check_against_recount(const abt *s)
{
    static episode_runner fresh;
    static episode_block copy;
    const tree *kept = &s->runner.tree;
    int stored = 0;
    CHECK(tree_init(&fresh.tree, s->capacity.nodes, kept->actions, kept->spread));
    int32_t *twin = calloc((size_t)s->capacity.nodes, sizeof *twin);
    CHECK(twin);
    for (int rank = 0; rank < s->blocks_used; rank++) {
        const episode_block *block = block_at(s, rank);
        copy = *block;
        for (int lane = 0; lane < ABT_BATCH; lane++) {
            episodes_plant(&fresh, &copy, lane);
            CHECK(copy.length[lane] == block->length[lane]);
            stored += block->length[lane] > 0;
            for (int depth = 0; depth < block->length[lane]; depth++)
                twin[copy.node[depth][lane]] = block->node[depth][lane];
        }
    }
    CHECK(stored == s->stored && fresh.tree.used == kept->used);
    for (int node = 0; node < fresh.tree.used; node++) {
        CHECK(fresh.tree.nodes[node].episodes == kept->nodes[twin[node]].episodes);
        for (int edge = 0; edge <= kept->actions; edge++)
            CHECK(tree_edges(&fresh.tree, node)[edge] == tree_edges(kept, twin[node])[edge]);
    }
    tree_free(&fresh.tree);
    free(twin);
}
