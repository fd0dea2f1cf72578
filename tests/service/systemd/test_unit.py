"""The unit under a real `systemd --user`, in private mount, PID, cgroup and network namespaces."""

import importlib.util
import os
import signal
import socket
import subprocess
import tempfile
import threading
from pathlib import Path

import pytest

from service.scenario import load_scenario
from service.systemd.installer import UNIT, unit_text
from tests.waiting import eventually
from tools.bench.installation import install
from tools.bench.trial import Trial

SYSTEMD = Path("/lib/systemd/systemd")
pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(
        not (os.geteuid() == 0 and SYSTEMD.exists() and importlib.util.find_spec("systemd")),
        reason="needs root, systemd and systemd-python",
    ),
]

# A user's manager can neither change user nor hide the test's own folder.
SYSTEM_ONLY = (
    "User=",
    "Group=",
    "SupplementaryGroups=",
    "PrivateTmp=",
    "ProtectHome=",
    "BindReadOnlyPaths=",
    "ReadWritePaths=",
)
MOUNT_GROUPS = "mount -t tmpfs tmpfs /sys/fs/cgroup && mount -t cgroup2 cgroup2 /sys/fs/cgroup"
GROUP = '"/sys/fs/cgroup/tiercel-$(basename "$HOME")"'
BOOT = f"""set -e
mount -t tmpfs tmpfs /run && mkdir -p /run/systemd/system /run/systemd/journal
mount --bind "$HOME/journal" /run/systemd/journal
ln -s "$HOME/systemd/inaccessible" /run/systemd/
{MOUNT_GROUPS} && mkdir {GROUP} && echo $$ > {GROUP}/cgroup.procs
unshare --cgroup sh -c '{MOUNT_GROUPS} && exec {SYSTEMD} --user --unit=basic.target --log-target=journal' &
wait
"""
TIDY = f"{MOUNT_GROUPS} && find {GROUP} -depth -type d -exec rmdir {{}} +"


class Manager:
    def __init__(self, folder):
        self.folder, self.journal = folder, []
        self.environment = {"PATH": os.environ["PATH"], "HOME": str(folder), "XDG_RUNTIME_DIR": str(folder)}
        (folder / "journal").mkdir()
        self.config = install(Trial(load_scenario("small-loop"), seed=1), folder)
        lines = [line for line in unit_text(self.config).splitlines() if not line.startswith(SYSTEM_ONLY)]
        units = folder / ".config/systemd/user"
        units.mkdir(parents=True)
        (units / UNIT).write_text("\n".join([*lines, "[Service]", f"ReadWritePaths={folder}"]))

    def systemctl(self, *arguments):
        script = ["nsenter", f"--target={self.inner_pid()}", "--all", "systemctl", "--user", *arguments]
        return subprocess.run(script, env=self.environment, capture_output=True, text=True, check=False)

    def show(self, key):
        return self.systemctl("show", UNIT, "--value", f"--property={key}").stdout.strip()

    def inner_pid(self):
        children = Path(f"/proc/{self.process.pid}/task/{self.process.pid}/children")
        return eventually(children.read_text).strip()


def listen(journal, entries):
    while entry := journal.recv(65536):
        entries.append(entry.decode(errors="replace"))


@pytest.fixture
def manager():
    with tempfile.TemporaryDirectory() as name, socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as journal:
        manager = Manager(Path(name))
        journal.bind(f"{name}/journal/socket")
        threading.Thread(target=listen, args=(journal, manager.journal), daemon=True).start()
        private = ["--mount", "--pid", "--net", "--fork", "--mount-proc", "--kill-child"]
        manager.process = subprocess.Popen(["unshare", *private, "sh", "-c", BOOT], env=manager.environment)
        try:
            eventually(lambda: manager.show("LoadState") == "loaded", within_s=20)
            yield manager
        finally:
            manager.process.kill()
            manager.process.wait()
            tidy = ["unshare", "--mount", "sh", "-c", TIDY]
            eventually(lambda: subprocess.run(tidy, env=manager.environment, check=False).returncode == 0, 10)


def test_it_is_ready_without_its_devices_and_a_hung_one_is_restarted(manager):
    started = manager.systemctl("start", UNIT)
    assert started.returncode == 0, started.stderr
    assert manager.show("StatusText") == "wait"
    eventually(lambda: any("does not exist" in entry for entry in manager.journal))
    assert all("SYSLOG_IDENTIFIER=tiercel" in entry for entry in manager.journal if "does not exist" in entry)
    fed = manager.show("WatchdogTimestampMonotonic")
    eventually(lambda: int(manager.show("WatchdogTimestampMonotonic")) > int(fed) + 4e6)
    assert manager.show("NRestarts") == "0"
    manager.systemctl("kill", UNIT, "--kill-whom=main", f"--signal={signal.SIGSTOP.name}")
    eventually(lambda: (manager.show("NRestarts"), manager.show("ActiveState")) == ("1", "active"))
    manager.systemctl("stop", UNIT)
    assert manager.show("Result") == "success"


def test_a_mistake_in_the_configuration_is_not_retried(manager):
    manager.config.write_text("scenario = 3")
    assert manager.systemctl("start", UNIT).returncode != 0
    assert [manager.show(key) for key in ("ActiveState", "ExecMainStatus")] == ["failed", "2"]
