#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    intentd::offline::explain_panics_of_the_store();
    intentd::cli::main()
}
