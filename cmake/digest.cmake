# Usage: cmake -DOUT=FILE -P digest.cmake -- HEADER ...
# Writes the source of BuildDigest().
math(EXPR last "${CMAKE_ARGC} - 1")
foreach(index RANGE 5 ${last})
  file(SHA256 ${CMAKE_ARGV${index}} one)
  string(SHA256 digest "${digest}${one}")
endforeach()
file(WRITE ${OUT} "#include \"storage/base/module.h\"
std::string_view sluice::BuildDigest() { return \"sluice-build-${digest}\"; }
")
