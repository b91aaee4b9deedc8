#include "audit/recent.h"

#include <string.h>

#include "util/macros.h"

struct holder {
    struct table_node node;
    uint64_t cgroup_id;
    size_t lines;
};

static void drop(struct recent_lines *recent, size_t index)
{
    struct recent_line *line = &recent->items[index];

    free(line->text);
    if (--line->holder->lines == 0) {
        table_remove(&recent->holders, &line->holder->node);
        free(line->holder);
    }
    memmove(line, line + 1, (--recent->count - index) * sizeof(*line));
}

static void make_room(struct recent_lines *recent)
{
    size_t index = 0;

    while (index < recent->count && recent->items[index].holder->lines <= RECENT_SHARE)
        index++;
    drop(recent, index < recent->count ? index : 0);
}

static struct holder *holder_of(struct recent_lines *recent, uint64_t cgroup_id)
{
    struct table_node *node = table_find(&recent->holders, &cgroup_id, sizeof(cgroup_id));

    if (node)
        return OWNER_OF(node, struct holder, node);

    struct holder *holder = calloc(1, sizeof(*holder));
    if (!holder)
        return NULL;
    holder->cgroup_id = cgroup_id;
    if (table_insert(&recent->holders, &holder->node, &holder->cgroup_id, sizeof(cgroup_id)) < 0)
        free(take_pointer(&holder));
    return holder;
}

void recent_add(struct recent_lines *recent, uint64_t cgroup_id, char *text)
{
    if (recent->count == RECENT_LINES)
        make_room(recent);

    struct holder *holder = holder_of(recent, cgroup_id);
    if (!holder) {
        free(text);
        return;
    }
    holder->lines++;
    recent->items[recent->count++] = (struct recent_line){text, holder};
}

void recent_release(struct recent_lines *recent)
{
    while (recent->count > 0)
        drop(recent, recent->count - 1);
    table_release(&recent->holders);
}
