# The steps of tools/harden for other systems. There is no R for them here, so tools/core-driver.cpp
# runs the core under an emulator, and the bindings are only compiled.

include_of() { Rscript -e 'cat(system.file("include", package = commandArgs(TRUE)))' "$1"; }

# Compiles the core and the driver with the command given, in the order that Makevars links them.
# With R's headers, it compiles the bindings too.
cross_compile() {
  local core=() bindings=() object
  for object in $(grep -o '[^ ]*\.o' src/Makevars.win); do
    if [[ $object == */* ]]; then core+=("src/$object"); else bindings+=("src/$object"); fi
  done
  objects=("${core[@]}" tools/core-driver.o)
  local flags="-std=gnu++17 -O2 -Wall -Wextra -Werror -Isrc -isystem $(include_of RcppEigen)"
  [ -z "${r_headers:-}" ] || flags+=" -isystem $r_headers -isystem $(include_of Rcpp)"
  make -sf - CXX="$*" CXXFLAGS="$flags" "${objects[@]}" ${r_headers:+"${bindings[@]}"} \
    <<<$'.DELETE_ON_ERROR:\nsrc/RcppExports.o: override CXXFLAGS += -w'
}

# Enters a copy in which the file `values` has those of this machine's baseline path.
enter_with_values() {
  (
    enter_copy linux
    cross_compile g++
    g++ -pthread "${objects[@]}" -o driver
    ./driver 0 >values
  )
  enter_copy "$1"
  cp ../linux/values .
}

# Counts the lines of the input that match, and fails unless the count passes a test.
expect_count() {
  local what=$1 pattern=$2 count
  count=$(grep -cE "$pattern" || true)
  echo "$count $what"
  [ "$count" "${@:3}" ]
}

aligned_access='vmov(ap[sd]|dqa|nt).*(%[yz]mm.*\(|\).*%[yz]mm)'

# Debian patches its compiler to write no aligned move, and users' compilers may lack the patch. So
# this disassembles its output with every move made aligned.
as_unpatched() {
  sed -E 's/^\tvmovup/\tvmovap/; s/^\tvmovdqu\t/\tvmovdqa\t/' | x86_64-w64-mingw32-as -o aligned.o
  x86_64-w64-mingw32-objdump -d --no-show-raw-insn aligned.o
}

# Needs g++-mingw-w64-x86-64-posix, wine and wine64. The flags are those of R's own Makeconf.
step_windows() {
  enter_with_values windows
  local tools=x86_64-w64-mingw32 listing
  r_headers=$(Rscript -e 'cat(R.home("include"))')
  cross_compile $tools-g++-posix -mfpmath=sse -msse2 -mstackrealign
  $tools-g++-posix -static -pthread "${objects[@]}" -o driver.exe
  listing=$($tools-objdump -d --no-show-raw-insn src/*/*.o src/*.o)
  expect_count "wide multiply-adds" 'vfmadd.*%ymm' -gt 100 <<<"$listing"
  expect_count "aligned wide accesses" "$aligned_access" -eq 0 <<<"$listing"
  $tools-g++-posix -std=gnu++17 -O2 -Isrc -S src/simd/avx2.cpp -o avx2.s
  as_unpatched <avx2.s | expect_count "if every move is written aligned" "$aligned_access" -eq 0
  sed '/\.macro/,/\.endm/d' avx2.s | as_unpatched |
    expect_count "without the macros" "$aligned_access" -gt 100
  export WINEPREFIX=$PWD/local/wine WINEDEBUG=-all
  wine driver.exe 0 values
  wine driver.exe 1 values
  wineserver -w
  taskset -c 0 wine driver.exe 1 values 2>&1 | expect_count "run held to one core" '^1 cores' -eq 1
}

# The product's loop must hold its whole tile of 20 sums in registers.
check_arm_tile() {
  llvm-objdump -d --no-show-raw-insn src/simd/baseline.o |
    awk '$2 ~ /^fmla/ { ++fused } fused && (/\[sp/ || $2 ~ /^st/) { ++spills }
      $2 ~ /^(b|b\..*|cbn?z|ret)$/ { print fused + 0, spills + 0; fused = spills = 0 }' |
    expect_count "loops of 20 fused multiply-adds that leave the stack alone" '^20 0$' -ge 2
}

# Needs g++-aarch64-linux-gnu and llvm.
step_aarch64() {
  enter_with_values aarch64
  cross_compile aarch64-linux-gnu-g++ -Wno-psabi
  aarch64-linux-gnu-g++ -static -pthread "${objects[@]}" -o driver
  check_arm_tile
  qemu-aarch64 driver 0 values
}

# Zig carries Clang and Apple's headers, which deprecate some of what Debian's Eigen uses. Nothing
# here can run what it links. Needs micromamba.
step_macos() {
  enter_copy macos
  micromamba create -qy -p "$PWD/local/zig" -c conda-forge zig
  local compiler=("$PWD/local/zig/bin/zig" c++ -target aarch64-macos -g0)
  r_headers=$(Rscript -e 'cat(R.home("include"))')
  cross_compile "${compiler[@]}" -Wno-nullability-completeness -Wno-deprecated-declarations
  "${compiler[@]}" -w "${objects[@]}" -o driver
  check_arm_tile
}
