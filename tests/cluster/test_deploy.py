"""The files in deploy/. Slurm's programs are stand-ins that run every step on this machine."""

import importlib.util
import os
import shlex
import shutil
import signal
import subprocess

import pytest

from rl_loop.run.run_directory import RunDirectory
from tests.cluster.test_hosts import PATIENT
from tests.helpers import MINIGO, ROOT, require, wait_until

SCRIPT = ROOT / "deploy" / "slurm.sh"
STAND_INS = {
    "minigo": f'exec {shlex.join(MINIGO)} "$@"',
    "scontrol": '[[ "$1 $2" == "show hostnames" ]] && tr , "\\n" <<< "$3"',
    "srun": """
        while [[ $1 == --* ]]; do
          [[ $1 == --nodelist=* ]] && node=${1#*=}
          shift
        done
        "$@" --workers=1 &
        echo $! > "$STEPS/$node.pid"
        wait $!
        echo $? > "$STEPS/$node.status"
    """,
    "scancel": '[[ "$*" == "--signal=TERM 7" ]] && kill -TERM $(cat "$STEPS"/*.pid) 2>/dev/null',
}


@pytest.fixture
def sbatch(tmp_path):
    (tmp_path / "bin").mkdir()
    for name, text in STAND_INS.items():
        (tmp_path / "bin" / name).write_text(f"#!/usr/bin/env bash\n{text}\n")
        (tmp_path / "bin" / name).chmod(0o755)
    jobs = []

    def submit(nodes, *arguments):
        environment = os.environ | {
            "PATH": f"{tmp_path / 'bin'}:{os.environ['PATH']}",
            "STEPS": str(tmp_path),
            "SLURM_JOB_ID": "7",
            "SLURM_JOB_NODELIST": nodes,
            "SLURMD_NODENAME": "n1",
        }
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        command = [SCRIPT, *arguments]
        jobs.append(subprocess.Popen(command, env=environment, cwd=ROOT, process_group=0, **pipes))
        return jobs[-1]

    yield submit
    for job in jobs:
        if job.poll() is None:
            os.killpg(job.pid, signal.SIGKILL)
            job.wait()


def test_the_slurm_script_passes_shellcheck():
    done = subprocess.run([require(shutil.which("shellcheck"), "ShellCheck"), SCRIPT])
    assert done.returncode == 0


def test_a_slurm_job_feeds_its_loop_from_the_other_nodes_and_stops_in_order(
    sbatch, commands, tmp_path
):
    run = RunDirectory(tmp_path / "a run")
    job = sbatch("n1,n2,n10", run.root, "--preset=tiny", "--minutes=60", "--parallel_games=8")

    def writers():
        return {path.name.split("-")[1] for path in run.selfplay.rglob("*.zz")}

    wait_until(lambda: len(writers()) == 2 or job.poll() is not None)
    job.terminate()
    _, errors = job.communicate(timeout=120)
    assert job.returncode == 0, errors
    endings = {path.stem: path.read_text() for path in tmp_path.glob("*.status")}
    assert endings == {"n2": "0\n", "n10": "0\n"}
    assert commands.json("status", f"--base_dir={run.root}")["state"] == "stopped"


@pytest.mark.parametrize(
    ("nodes", "arguments", "message"),
    [
        ("n1", ["{run}"], "--nodes=2"),
        ("n1,n2", ["--minutes=1"], "the run's folder"),
        ("n1,n2", ["{run}", "--no_such_flag"], "no_such_flag"),
    ],
)
def test_a_wrong_slurm_job_gets_one_line(sbatch, tmp_path, nodes, arguments, message):
    job = sbatch(nodes, *(each.format(run=tmp_path / "run") for each in arguments))
    (line,) = job.communicate(timeout=120)[1].splitlines()
    assert (job.returncode, message in line) == (2, True), line
    assert not list(tmp_path.glob("*.pid"))


def test_the_manifest_has_the_tested_ray_and_its_settings():
    require(importlib.util.find_spec("ray"), "Ray")
    import yaml  # It comes with Ray.

    _, cluster = yaml.safe_load_all((ROOT / "deploy" / "kuberay.yaml").read_text())
    spec = cluster["spec"]
    assert f"\nray=={spec['rayVersion']}\n" in (ROOT / "constraints.txt").read_text()
    for group in [spec["headGroupSpec"], *spec["workerGroupSpecs"]]:
        (container,) = group["template"]["spec"]["containers"]
        assert PATIENT.items() <= {x["name"]: x.get("value") for x in container["env"]}.items()
