# The limits that a process would read in a file system with these `groups`, `mounts` and `files`.
quota_among <- function(groups, mounts, files) {
  root <- withr::local_tempdir()
  files <- c(list("proc/self/cgroup" = groups, "proc/self/mountinfo" = mounts), files)
  for (name in names(files)) {
    dir.create(dirname(file.path(root, name)), recursive = TRUE, showWarnings = FALSE)
    writeLines(files[[name]], file.path(root, name))
  }
  core_cgroup_quota(root)
}

test_that("version 2 limits are the least over a control group and its ancestors", {
  mounts <- c("1 0 8:1 / / rw - ext4 /dev/a rw", "2 1 0:2 / /cg rw shared:4 - cgroup2 cgroup2 rw")
  files <- list(
    "cg/slurm/memory.max" = "8000000000",
    "cg/slurm/cpu.max" = "1600000 100000",
    "cg/slurm/job/memory.max" = "2000000000",
    "cg/slurm/job/cpu.max" = "max 100000",
    "cg/slurm/job/step/memory.max" = "max",
    "cg/slurm/job/step/cpu.max" = "150000 100000",
    "cg/slurm/other/memory.max" = "1000"
  )
  expect_identical(quota_among("0::/slurm/job/step", mounts, files), c(cores = 1.5, bytes = 2e9))
  expect_identical(quota_among("0::/slurm", mounts, files), c(cores = 16, bytes = 8e9))
  expect_identical(quota_among("0::/", mounts, files), c(cores = Inf, bytes = Inf))
  container <- list("cg/memory.max" = "5000", "cg/cpu.max" = "200000 100000")
  expect_identical(quota_among("0::/", mounts, container), c(cores = 2, bytes = 5000))
  throttled <- list("cg/memory.max" = "max", "cg/memory.high" = "4000")
  expect_identical(quota_among("0::/", mounts, throttled), c(cores = Inf, bytes = 4000))
})

test_that("version 1 limits come from each controller's own hierarchy", {
  groups <- c("5:cpuset:/x", "4:memory:/box/job", "3:cpu,cpuacct:/user/job", "0::/")
  mounts <- c(
    "2 1 0:2 /box /cg/memory rw - cgroup cgroup rw,memory",
    "3 1 0:3 / /cg/cpu,cpuacct rw - cgroup cgroup rw,cpu,cpuacct"
  )
  files <- list(
    "cg/memory/memory.limit_in_bytes" = "9223372036854771712",
    "cg/memory/job/memory.limit_in_bytes" = "3000000000",
    "cg/cpu,cpuacct/user/cpu.cfs_quota_us" = "300000",
    "cg/cpu,cpuacct/user/cpu.cfs_period_us" = "100000",
    "cg/cpu,cpuacct/user/job/cpu.cfs_quota_us" = "-1",
    "cg/cpu,cpuacct/user/job/cpu.cfs_period_us" = "100000"
  )
  expect_identical(quota_among(groups, mounts, files), c(cores = 3, bytes = 3e9))
  expect_identical(quota_among(character(), character(), list()), c(cores = Inf, bytes = Inf))
})

test_that("the default threads obey OpenMP's variables, and given ones do not", {
  threads <- function(limit = NA, number = NA) {
    withr::with_envvar(
      c(OMP_THREAD_LIMIT = limit, OMP_NUM_THREADS = number),
      kernfit_info()$threads
    )
  }
  expect_identical(c(threads(limit = "1"), threads(number = "1,4"), threads("64", "1")), rep(1L, 3))
  expect_identical(c(threads(number = "4096"), threads("0", "many")), rep(threads(), 2))
  withr::local_options(kernfit.threads = 2L)
  expect_identical(threads("1", "1"), 2L)
})

test_that("a forked child takes one thread, also where it loads the package itself", {
  skip_on_os("windows")
  in_children <- function(work) unlist(parallel::mclapply(1:2, function(i) work(), mc.cores = 2))
  expect_identical(in_children(function() kernfit_info()$threads), c(1L, 1L))
  skip_on_os("mac")
  expect_identical(in_children(function() core_allowance()$forked), c(TRUE, TRUE))
  expect_false(core_allowance()$forked)
})
