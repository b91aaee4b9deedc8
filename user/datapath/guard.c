#include "datapath/guard.h"

#include <bpf/bpf.h>
#include <string.h>

#include "guard.skel.h"
#include "util/array.h"

enum {
    MAX_PROGRAMS_PER_HOOK = 64 /* the kernel's own limit */
};

static const char *const names[] = {[GUARD_WHOLE] = "pg_hold", [GUARD_CHILDREN] = "pg_guard"};

struct judging {
    const struct cgroup *parent;
    int map;
    bool only_new;
    bool (*judge)(const struct cgroup *child, void *context);
    void *context;
    struct array seen; /* of uint64_t */
    int status;
};

static int find_program(const struct cgroup *cgroup, const char *name)
{
    uint32_t ids[MAX_PROGRAMS_PER_HOOK];
    uint32_t count = COUNT_OF(ids);
    const int status = bpf_prog_query(cgroup->fd, BPF_CGROUP_INET_EGRESS, 0, NULL, ids, &count);

    for (uint32_t i = 0; status == 0 && i < count; i++) {
        AUTO_CLOSE int program = bpf_prog_get_fd_by_id(ids[i]);
        struct bpf_prog_info info = {0};

        if (bpf_obj_get_info_by_fd(program, &info, &(uint32_t){sizeof(info)}) == 0 &&
            strcmp(info.name, name) == 0)
            return take_fd(&program);
    }
    return status < 0 ? status : -ENOENT;
}

static bool has_program(const struct cgroup *cgroup, const char *name)
{
    AUTO_CLOSE int program = find_program(cgroup, name);

    return program >= 0;
}

bool guard_is_on(const struct cgroup *cgroup, enum guard_kind kind)
{
    return has_program(cgroup, names[kind]);
}

bool guard_finds_hooks(const struct cgroup *cgroup)
{
    return has_program(cgroup, "pg_egress");
}

static int open_map(int program)
{
    uint32_t ids[4] = {0};
    struct bpf_prog_info info = {.nr_map_ids = COUNT_OF(ids), .map_ids = (uintptr_t)ids};

    bpf_obj_get_info_by_fd(program, &info, &(uint32_t){sizeof(info)});
    for (size_t i = 0; i < COUNT_OF(ids) && ids[i] != 0; i++) {
        AUTO_CLOSE int map = bpf_map_get_fd_by_id(ids[i]);
        struct bpf_map_info about = {0};

        if (bpf_obj_get_info_by_fd(map, &about, &(uint32_t){sizeof(about)}) == 0 &&
            about.type == BPF_MAP_TYPE_HASH)
            return take_fd(&map);
    }
    return -ENOENT;
}

static bool judge_child(const struct cgroup *child, void *context)
{
    struct judging *judging = context;
    uint8_t passes = 1;

    if (child->id == judging->parent->id)
        return true;

    const bool has_passed = bpf_map_lookup_elem(judging->map, &child->id, &passes) == 0;
    int status = array_append(&judging->seen, &child->id, sizeof(child->id));

    if (status == 0 && !(has_passed && judging->only_new)) {
        if (!judging->judge || judging->judge(child, judging->context))
            status = bpf_map_update_elem(judging->map, &child->id, &passes, BPF_ANY);
        else if (has_passed)
            status = bpf_map_delete_elem(judging->map, &child->id);
    }
    if (status < 0)
        judging->status = status;
    return false;
}

static int compare_ids(const void *one, const void *other)
{
    return memcmp(one, other, sizeof(uint64_t));
}

/* Only what was listed before the walk can be taken for gone, since another may be judging too. */
static int judge_children(struct judging *judging)
{
    CLEANUP(array_release) struct array before = {0};
    struct array *seen = &judging->seen;

    for (uint64_t id = 0; bpf_map_get_next_key(judging->map, id ? &id : NULL, &id) == 0;)
        if (array_append(&before, &id, sizeof(id)) < 0)
            return -ENOMEM;
    cgroup_each(judging->parent, judge_child, judging);
    if (seen->count > 0)
        qsort(seen->items, seen->count, sizeof(uint64_t), compare_ids);
    for (size_t i = 0; judging->status == 0 && i < before.count; i++) {
        const uint64_t *id = (const uint64_t *)before.items + i;

        if (seen->count == 0 || !bsearch(id, seen->items, seen->count, sizeof(*id), compare_ids))
            bpf_map_delete_elem(judging->map, id); /* one that stays names no cgroup */
    }
    array_release(seen);
    return judging->status;
}

int guard_judge(const struct cgroup *parent, bool only_new,
                bool (*judge)(const struct cgroup *child, void *context), void *context,
                struct error *error)
{
    AUTO_CLOSE int program = find_program(parent, names[GUARD_CHILDREN]);
    AUTO_CLOSE int map = program < 0 ? program : open_map(program);
    const int status = map < 0 ? map
                               : judge_children(&(struct judging){.parent = parent,
                                                                  .map = map,
                                                                  .only_new = only_new,
                                                                  .judge = judge,
                                                                  .context = context});

    return status < 0 ? error_system(error, status, "cannot judge what is in %s", parent->path) : 0;
}

int guard_let_pass(const struct cgroup *parent, const struct cgroup *child)
{
    AUTO_CLOSE int program = find_program(parent, names[GUARD_CHILDREN]);
    AUTO_CLOSE int map = program < 0 ? program : open_map(program);

    return map < 0 ? map : bpf_map_update_elem(map, &child->id, &(uint8_t){1}, BPF_ANY);
}

static int load_and_attach(struct guard *guard, const struct cgroup *cgroup, enum guard_kind kind)
{
    guard->rodata->parent_id = cgroup->id;

    int status = guard__load(guard);
    if (status == 0 && kind == GUARD_CHILDREN)
        status = judge_children(
            &(struct judging){.parent = cgroup, .map = bpf_map__fd(guard->maps.judged_cgroups)});
    if (status < 0)
        return status;
    return bpf_prog_attach(
        bpf_program__fd(kind == GUARD_WHOLE ? guard->progs.pg_hold : guard->progs.pg_guard),
        cgroup->fd, BPF_CGROUP_INET_EGRESS, BPF_F_ALLOW_MULTI);
}

int guard_put(const struct cgroup *cgroup, enum guard_kind kind, struct error *error)
{
    int status = cgroup_check_attachable(cgroup, error);

    if (status < 0 || guard_is_on(cgroup, kind))
        return status;

    struct guard *guard = guard__open();
    status = guard ? load_and_attach(guard, cgroup, kind) : last_error();
    guard__destroy(guard);
    return status < 0 ? error_system(error, status, "cannot put a guard on %s", cgroup->path) : 0;
}

int guard_remove(const struct cgroup *cgroup, enum guard_kind kind, struct error *error)
{
    int status = 0;

    while (status == 0) {
        AUTO_CLOSE int program = find_program(cgroup, names[kind]);

        status =
            program < 0 ? program : bpf_prog_detach2(program, cgroup->fd, BPF_CGROUP_INET_EGRESS);
    }
    return status == -ENOENT
               ? 0
               : error_system(error, status, "cannot take the guard off %s", cgroup->path);
}
