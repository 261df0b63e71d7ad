//! Compile errors that give the value to use.

/// Panics with `message` and then `minimum` if `value` is lower. Call it in a constant expression, where
/// `panic!` cannot format a number.
#[track_caller]
pub const fn assert_at_least(value: usize, minimum: usize, message: &str) {
    if value >= minimum {
        return;
    }
    let mut buffer = [0; 256];
    let (text, _) = buffer.split_at_mut(message.len() + 1 + minimum.ilog10() as usize);
    let (prefix, mut digits) = text.split_at_mut(message.len());
    prefix.copy_from_slice(message.as_bytes());
    let mut number = minimum;
    while let [rest @ .., last] = digits {
        (*last, number, digits) = (b'0' + (number % 10) as u8, number / 10, rest);
    }
    match str::from_utf8(text) {
        Ok(text) => panic!("{}", text),
        Err(_) => unreachable!(),
    }
}
