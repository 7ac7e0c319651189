! As deadlock.c.
module solver
  implicit none
  include 'mpif.h'
contains
  subroutine exchange_halo()
    integer :: halo, status(MPI_STATUS_SIZE), error
    call MPI_Recv(halo, 1, MPI_INTEGER, 0, 0, MPI_COMM_WORLD, status, error)
    print *, halo
  end subroutine

  subroutine finish_step()
    integer :: error
    call MPI_Barrier(MPI_COMM_WORLD, error)
    print *, 'finished'
  end subroutine
end module

program deadlock
  use solver
  implicit none
  integer :: rank, error
  call MPI_Init(error)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
  print '(a,1x,i0,1x,i0)', 'ready', rank, getpid()
  flush(6)
  if (rank == 1) then
    call exchange_halo()
  else
    call finish_step()
  end if
  call MPI_Finalize(error)
end program
