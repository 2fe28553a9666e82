"""Which hosts and accelerators a process has: alone, under Slurm or on a TPU pod. Call these before JAX computes."""

import os
import re
import signal
from collections.abc import Mapping

from scdjax.errors import UserError

_ONE_HOST = "1,1,1"  # libtpu's grid of hosts


def keep_to_this_host() -> None:
    """Stops libtpu from waiting for the other workers of a pod. A user's own `TPU_PROCESS_BOUNDS` stands."""
    if "TPU_PROCESS_BOUNDS" in os.environ:
        return
    os.environ.update(TPU_PROCESS_BOUNDS=_ONE_HOST, TPU_HOST_BOUNDS=_ONE_HOST)  # its present name, and its older one
    if chips := os.environ.get("TPU_CHIPS_PER_HOST_BOUNDS"):
        os.environ.setdefault("TPU_CHIPS_PER_PROCESS_BOUNDS", chips)
    # Kubernetes lists the workers in these.
    if "," in os.environ.get("TPU_WORKER_HOSTNAMES", "") + os.environ.get("TPU_PROCESS_ADDRESSES", ""):
        os.environ.update(TPU_WORKER_HOSTNAMES="localhost", TPU_WORKER_ID="0")
        os.environ.pop("TPU_PROCESS_ADDRESSES", None)


def _tasks_on_this_node(environment: Mapping[str, str]) -> int:
    """Slurm lists them for all nodes, as in `4(x2),1`."""
    listed = environment.get("SLURM_STEP_TASKS_PER_NODE") or environment.get("SLURM_TASKS_PER_NODE", "")
    runs = re.findall(r"(\d+)(?:\(x(\d+)\))?", listed)
    if counts := [int(count) for count, nodes in runs for _ in range(int(nodes or 1))]:
        return counts[int(environment.get("SLURM_NODEID", 0))]
    return -(-int(environment.get("SLURM_NTASKS", 1)) // int(environment.get("SLURM_STEP_NUM_NODES", 1)))


def slurm_gpus(environment: Mapping[str, str]) -> list[int] | None:
    """This task's share of the GPUs that it sees. An empty list is all of them; None leaves the choice to JAX.

    JAX would take the one numbered `SLURM_LOCALID`, however many there are.
    """
    if "SLURM_LOCALID" not in environment or environment.get("JAX_LOCAL_DEVICE_IDS"):
        return None
    if (tasks := _tasks_on_this_node(environment)) == 1:
        return []
    listed = environment.get("CUDA_VISIBLE_DEVICES") or environment.get("ROCR_VISIBLE_DEVICES")
    on_node = int(environment.get("SLURM_GPUS_ON_NODE", 0))
    if not (visible := len(listed.split(",")) if listed else on_node):
        return None
    own = int(environment.get("SLURM_GPUS_PER_TASK", "1").rpartition(":")[2])  # a type may come first, as in `a100:2`
    if visible == own or visible < on_node:  # Slurm has dealt them out already
        return []
    if visible % tasks:
        raise UserError(
            f"This node's {visible} GPUs cannot be split evenly over its {tasks} tasks. Give --ntasks-per-node=1."
        )
    share, place = visible // tasks, int(environment["SLURM_LOCALID"])
    return list(range(place * share, (place + 1) * share))


def join_hosts(detect: bool, coordinator: str | None, processes: int | None, index: int | None) -> None:
    """Starts JAX's distributed runtime. Only `detect` lets JAX look for a cluster."""
    if not detect and None in (coordinator, processes, index):
        raise UserError("Give --coordinator, --num-processes and --process-id together, or --distributed.")
    import jax

    on_loopback = coordinator and coordinator.startswith(("127.", "localhost:"))
    on_sigterm = signal.getsignal(signal.SIGTERM)
    try:
        jax.distributed.initialize(
            coordinator,
            processes,
            index,
            local_device_ids=slurm_gpus(os.environ) if detect else None,
            cluster_detection_method=None if detect else "deactivate",
            coordinator_bind_address=coordinator if on_loopback else None,
        )
    except ValueError as error:
        raise UserError(
            f"The hosts cannot be joined: {error} Check --coordinator, --num-processes and --process-id."
        ) from None
    # JAX's preemption service has taken SIGTERM, and only notes it. It must stay on: orbax asks it when it saves.
    signal.signal(signal.SIGTERM, on_sigterm or signal.SIG_DFL)
