"""Installing, on a throw-away copy of this machine (t/e2e/install/)."""

import subprocess

import pytest

from harness import ROOT, image_tag

HERE = ROOT / "t/e2e/install"


def on_a_copy(scenario, *files):
    done = subprocess.run(
        [HERE / "copy-of-machine", HERE / scenario, HERE / "main-job.sh", *files],
        env={"PATH": "/usr/sbin:/usr/bin:/sbin:/bin", "TAG": image_tag()},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    assert done.returncode == 0, done.stdout[-6000:]


@pytest.mark.timeout(300)
def test_the_package_does_the_main_job_and_leaves_nginx_working(engine, root):
    made = subprocess.check_output(["make", "--silent", "deb"], cwd=ROOT, text=True)
    on_a_copy("from-package", ROOT / made.splitlines()[-1], ROOT / "conf/demo")


@pytest.mark.timeout(600)
def test_an_install_from_a_clone_does_the_main_job(engine, root, tmp_path):
    clone, stage = tmp_path / "clone", tmp_path / "stage"
    subprocess.run(["git", "clone", "--quiet", f"file://{ROOT}", clone], check=True)

    # Without optimisation, and with the parser already fetched, for speed.
    (clone / ".deps").symlink_to(ROOT / ".deps")
    make = ["make", "--silent", "-j2", "CFLAGS=-O0", "install", f"DESTDIR={stage}"]
    subprocess.run([*make, "PREFIX=/opt/mce"], cwd=clone, check=True)
    subprocess.run(["rm", "-rf", clone], check=True)

    on_a_copy("from-source", stage, ROOT / "conf/demo")
