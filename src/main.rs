#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// How long freed memory is kept. With mimalloc's default, a busy daemon would spend a twentieth of
/// its time on getting back the buffers of its last few batches.
const KEEP_FREED_MILLIS: std::ffi::c_long = 10_000;

/// Memory is given back in whole huge pages, so that the rest stay huge.
const KEEP_HUGE_PAGES: std::ffi::c_long = 2;

fn main() -> std::process::ExitCode {
    mimalloc::option_set(mimalloc::sys::mi_option_purge_delay, KEEP_FREED_MILLIS);
    mimalloc::option_set(mimalloc::sys::mi_option_allow_thp, KEEP_HUGE_PAGES);
    intentd::offline::explain_panics_of_the_store();
    intentd::cli::main()
}
