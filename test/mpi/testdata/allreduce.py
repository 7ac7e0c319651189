"""basics.c, for mpi4py."""
import sys

from mpi4py import MPI

world = MPI.COMM_WORLD
node = world.Split_type(MPI.COMM_TYPE_SHARED)
total = world.allreduce(world.rank)
sys.stdout.write(f"{world.rank} of {world.size}: sum {total} shared {node.size}\n")
sys.stdout.flush()
if sys.argv[1:2] == ["abort"]:
    if world.rank == world.size - 1:
        world.Abort(int(sys.argv[2]))
    world.barrier()
