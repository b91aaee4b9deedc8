/* Reads where the owner's own CA is. No message repeats a text that may be its key. */
#include "policy/load/loader.h"
#include "util/text.h"

static int read_ca_path(struct loader *loader, const struct node *node, const char *what,
                        const char **path)
{
    if (node->kind == NODE_TEXT && node->text[0] != '/' && !text_starts_with(node->text, "~/"))
        return refuse(loader->error, &node->where,
                      "%s is the path of a PEM file; start it with / or ~/", what);
    return read_line(loader, node, what, path);
}

static int read_cert(struct loader *loader, const struct node *node)
{
    return read_ca_path(loader, node, "cert", &loader->policy->ca.cert);
}

static int read_key(struct loader *loader, const struct node *node)
{
    return read_ca_path(loader, node, "key", &loader->policy->ca.key);
}

int read_ca(struct loader *loader, const struct node *map)
{
    static const struct key keys[] = {{"cert", read_cert}, {"key", read_key}, {0}};
    const int status = read_keys(loader, map, "ca", keys);

    loader->policy->ca.where = map->where;
    if (status == 0 && (!loader->policy->ca.cert || !loader->policy->ca.key))
        return refuse(loader->error, &map->where,
                      "ca needs both cert and key; they may name the same file");
    return status;
}
