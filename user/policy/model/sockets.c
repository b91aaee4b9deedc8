#include "policy/model/sockets.h"

#include <fnmatch.h>
#include <string.h>

#include "util/macros.h"
#include "util/paths.h"

/* clang-format off */

#define PATTERNS(...)  (const char *const[]){__VA_ARGS__, NULL}
#define VARIABLES(...) (const struct socket_variable[]){__VA_ARGS__, {0}}
#define NO_VARIABLES   (const struct socket_variable[]){{0}}

static const char engine_risk[] = "the builds and containers of a container engine are not confined";
static const char terminal_risk[] = "the command can type into other shells";

static const struct socket_group groups[] = {
    {"ssh-agent", "the command can log in with your keys wherever it may connect",
     PATTERNS("/tmp/ssh-*/agent.*", "/run/user/*/ssh-agent*", "/run/user/*/openssh_agent",
              "/run/user/*/gcr", "/run/user/*/keyring/ssh", "/run/user/*/gnupg/S.gpg-agent.ssh",
              "~/.gnupg/S.gpg-agent.ssh", "~/.ssh/agent", "~/.1password/agent.sock"),
     VARIABLES({"SSH_AUTH_SOCK", "", NULL})},
    {"gpg-agent", "the command can sign and decrypt with your keys",
     PATTERNS("/run/user/*/gnupg", "~/.gnupg/S.gpg-agent", "~/.gnupg/S.gpg-agent.[be]*",
              "~/.gnupg/S.scdaemon", "~/.gnupg/S.keyboxd"),
     VARIABLES({"GNUPGHOME", "", "/S.[gks]*"})},
    {"x11", "the command can read the screen, and type into any window",
     PATTERNS("/tmp/.X11-unix", "/tmp/.ICE-unix", "/mnt/wslg/.X11-unix"),
     VARIABLES({"DISPLAY", "", NULL})},
    {"wayland", "the command can read the clipboard, and on some desktops type into any window",
     PATTERNS("/run/user/*/wayland-*", "/mnt/wslg/runtime-dir/wayland-*"),
     VARIABLES({"WAYLAND_DISPLAY", "", NULL})},
    {"audio", "the command can record, and have the sound server connect to any host",
     PATTERNS("/run/user/*/pulse", "/run/user/*/pipewire-*", "/run/pulse", "/run/pipewire"),
     VARIABLES({"PULSE_SERVER", "unix:", NULL})},
    {"dbus", "the command can have programs started outside, and names resolved",
     PATTERNS("/run/dbus", "/run/user/*/bus", "/tmp/dbus-*"),
     VARIABLES({"DBUS_SESSION_BUS_ADDRESS", "unix:path=", NULL})},
    {"docker", engine_risk,
     PATTERNS("/run/docker", "/run/docker.sock", "/run/user/*/docker*", "~/.docker/desktop",
              "~/.docker/run"),
     VARIABLES({"DOCKER_HOST", "unix://", NULL})},
    {"podman", engine_risk,
     PATTERNS("/run/podman", "/run/user/*/podman"),
     VARIABLES({"CONTAINER_HOST", "unix://", NULL})},
    {"tmux", terminal_risk,
     PATTERNS("/tmp/tmux-*", "/run/user/*/tmux-*"),
     VARIABLES({"TMUX", "", NULL})},
    {"screen", terminal_risk, PATTERNS("/run/screen"), NO_VARIABLES},
    {"editor", "the command can have the editor open any URL, or run a program",
     PATTERNS("/run/user/*/vscode-*", "/tmp/vscode-*.sock", "/run/user/*/nvim.*",
              "/run/user/*/emacs", "/tmp/emacs[0-9]*/server"),
     VARIABLES({"VSCODE_IPC_HOOK_CLI", "", NULL}, {"VSCODE_GIT_IPC_HANDLE", "", NULL},
               {"NVIM", "", NULL})},

    /* Name services, which would resolve for the command or answer from a cache. */
    {NULL, NULL,
     PATTERNS("/run/nscd", "/run/avahi-daemon", "/run/systemd/resolve/io.systemd.*",
              "/run/systemd/resolve.hook"),
     NO_VARIABLES},
    /* systemd, which starts programs on request. */
    {NULL, NULL,
     PATTERNS("/run/systemd/private", "/run/systemd/io.systemd.*", "/run/systemd/machine",
              "/run/systemd/netif/io.systemd.*", "/run/udev/control", "/run/user/*/systemd",
              "/run/varlink"),
     NO_VARIABLES},
    /* The other engines for containers and machines. */
    {NULL, NULL,
     PATTERNS("/run/buildkit", "/run/containerd", "/run/cri-dockerd.sock", "/run/crio",
              "/run/incus", "/run/k3s", "/run/libvirt", "/run/snapd*.socket",
              "/run/user/*/buildkit", "/run/user/*/containerd*", "/run/user/*/libvirt",
              "/var/lib/incus", "/var/lib/lxd", "/var/snap/lxd/common/lxd"),
     NO_VARIABLES},
    /* Daemons that fetch, print or connect wherever they are asked to. */
    {NULL, NULL,
     PATTERNS("/nix/var/nix/daemon-socket", "/var/guix/daemon-socket", "/run/cups",
              "/run/ssh-unix-local", "/run/tailscale", "/run/tor"),
     NO_VARIABLES},
    /* Desktops and terminals, which run what they are told to, and the store of passwords. */
    {NULL, NULL,
     PATTERNS("/run/user/*/at-spi", "/run/user/*/hypr", "/run/user/*/i3", "/run/user/*/keyring",
              "/run/user/*/wezterm", "/run/WSL"),
     VARIABLES({"I3SOCK", "", NULL}, {"SWAYSOCK", "", NULL}, {"KITTY_LISTEN_ON", "unix:", NULL})},
    /* GnuPG's client for key servers, which fetches any URL. */
    {NULL, NULL,
     PATTERNS("/run/user/*/gnupg/S.dirmngr", "/run/user/*/gnupg/d.*/S.dirmngr",
              "~/.gnupg/S.dirmngr"),
     VARIABLES({"GNUPGHOME", "", "/S.dirmngr"})},
    /* Runs without root, which allow whatever their user asks for. */
    {NULL, NULL, PATTERNS("/run/user/*/" SESSION_FOLDER, TMP_FOLDER_PREFIX "*"), NO_VARIABLES},
};

/* clang-format on */

_Static_assert(COUNT_OF(groups) <= SOCKET_GROUP_LIMIT, "each group has a bit");

const struct socket_group *socket_group_at(size_t index)
{
    return index < COUNT_OF(groups) ? &groups[index] : NULL;
}

int socket_group_find(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(groups); i++)
        if (groups[i].name && strcmp(groups[i].name, name) == 0)
            return (int)i;
    return -1;
}

bool socket_groups_have(uint32_t set, const char *name)
{
    const int group = socket_group_find(name);

    return group >= 0 && set >> group & 1;
}

static bool looks_like_engine(const char *path)
{
    static const char *const sockets[] = {
        "docker.sock", "podman.sock", "containerd.sock", "crio.sock", "buildkitd.sock",
    };
    static const char *const directories[] = {
        "/docker", "/podman", "/containerd", "/crio", "/buildkit", "/lxd", "/incus",
    };
    const char *slash = strrchr(path, '/');

    for (size_t i = 0; i < COUNT_OF(sockets); i++)
        if (fnmatch(slash ? slash + 1 : path, sockets[i], 0) == 0)
            return true;
    for (size_t i = 0; i < COUNT_OF(directories); i++) {
        const char *found = strstr(path, directories[i]);

        if (found && strchr("/", found[strlen(directories[i])]))
            return true;
    }
    return false;
}

const char *socket_risk(const char *exposed)
{
    const int group = socket_group_find(exposed);

    if (group >= 0)
        return groups[group].risk;
    return looks_like_engine(exposed) ? engine_risk : NULL;
}
