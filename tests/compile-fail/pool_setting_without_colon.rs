// error: expected `pool!(static NAME: Backend { setting: value,
staticpool::pool!(static POOL: staticpool::backend::Std { workers = 2 });

fn main() {}
