"""Says why it fails without flushing, and aborts."""

from mpi4py import MPI

print("the mesh is tangled")
MPI.COMM_WORLD.Abort(7)
