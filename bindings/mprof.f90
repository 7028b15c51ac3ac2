! Named regions for mprof, in Fortran 2003. Compile this file with your program.
!
!     use mprof
!     call mprof_begin("solve")
!     ...
!     call mprof_end("solve")
!
! Regions nest, each thread has its own, and without mprof the calls do nothing. Trailing blanks are no
! part of a name. Before glibc 2.34, dlsym is in a library of its own: link with -ldl there.
! SPDX-License-Identifier: MIT OR Apache-2.0
module mprof
  use, intrinsic :: iso_c_binding
  implicit none
  private
  public :: mprof_begin, mprof_end

  abstract interface
    subroutine hook(name, length) bind(c)
      import :: c_char, c_size_t
      character(kind=c_char), intent(in) :: name(*)
      integer(c_size_t), value :: length
    end subroutine hook
  end interface

  interface
    function dlsym(library, symbol) bind(c, name="dlsym")
      import :: c_char, c_funptr, c_ptr
      type(c_ptr), value :: library
      character(kind=c_char), intent(in) :: symbol(*)
      type(c_funptr) :: dlsym
    end function dlsym
  end interface

  ! Each is one word that only ever changes to one value, so threads may race to set it.
  type(c_funptr), save :: begin_hook = c_null_funptr, end_hook = c_null_funptr
  logical, save :: is_absent = .false.

contains

  recursive subroutine mprof_begin(name)
    character(len=*), intent(in) :: name
    call notify(begin_hook, "mprof_region_begin" // c_null_char, name)
  end subroutine mprof_begin

  recursive subroutine mprof_end(name)
    character(len=*), intent(in) :: name
    call notify(end_hook, "mprof_region_end" // c_null_char, name)
  end subroutine mprof_end

  recursive subroutine notify(address, symbol, name)
    type(c_funptr), intent(inout) :: address
    character(len=*), intent(in) :: symbol, name
    procedure(hook), pointer :: found

    if (is_absent) return
    if (.not. c_associated(address)) address = dlsym(c_null_ptr, symbol)
    if (c_associated(address)) then
      call c_f_procpointer(address, found)
      call found(name, int(len_trim(name), c_size_t))
    else
      is_absent = .true.
    end if
  end subroutine notify

end module mprof
