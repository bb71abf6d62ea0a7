foreach(part graph plan backend memory scheduler)
  add_subdirectory(${part})
endforeach()
