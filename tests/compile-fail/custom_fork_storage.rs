// error: ForkStorage
struct CustomForks;

impl staticpool::Forking for CustomForks {
    const CAPACITY: usize = 4;
}

fn main() {}
