//! The implementations with the system's allocator.

fn main() {
    desktop_bench::serve_requests();
}
