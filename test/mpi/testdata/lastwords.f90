! Says why it fails without flushing, and aborts.
program lastwords
  implicit none
  include 'mpif.h'
  integer :: error
  call MPI_Init(error)
  print '(a)', 'the mesh is tangled'
  call MPI_Abort(MPI_COMM_WORLD, 7, error)
end program
