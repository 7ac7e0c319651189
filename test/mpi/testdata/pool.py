"""Squares numbers in workers that it spawns: as many as its argument says, or as MPI suggests."""
import os
import sys

from mpi4py.futures import MPIPoolExecutor


def square(n):
    return n * n, os.environ["PRTE_JOB"]


if __name__ == "__main__":
    with MPIPoolExecutor(*map(int, sys.argv[1:])) as pool:
        squares, jobs = zip(*pool.map(square, range(5)))
    print(*squares, "in job", *{job.split("@")[1] for job in jobs})
