//! An interrupt fills 512-byte blocks, and a pool processes them. Copy this to start a project.
//!
//! A job captures only a one-word handle. However the job ends, whether run, evicted or rejected,
//! dropping the handle recycles the block. It needs no compare-and-swap.

#![no_std]
#![no_main]

use core::cell::RefCell;

use critical_section::Mutex;
use heapless::Vec;
use portable_atomic::{AtomicU8, Ordering::Relaxed};
use static_cell::ConstStaticCell;
use staticpool::{Pool, backend::Polled, policy::DISCARD_OLDEST};

type Samples = [u8; 512];

const QUEUE: usize = 3;
/// One more is being processed, and one is being filled.
const BLOCK_COUNT: usize = QUEUE + 2;

/// When processing falls behind, fresh samples matter more than old ones.
static POOL: Pool<Polled, 1, QUEUE, DISCARD_OLDEST> = Pool::new();
static FREE_BLOCKS: Mutex<RefCell<Vec<&mut Samples, BLOCK_COUNT>>> =
    Mutex::new(RefCell::new(Vec::new()));

struct Block(Option<&'static mut Samples>);

impl Block {
    fn allocate() -> Option<Self> {
        critical_section::with(|section| FREE_BLOCKS.borrow_ref_mut(section).pop()).map(Self::new)
    }

    fn new(samples: &'static mut Samples) -> Self {
        Self(Some(samples))
    }

    fn get_samples(&mut self) -> &mut Samples {
        self.0.as_mut().unwrap()
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        critical_section::with(|section| FREE_BLOCKS.borrow_ref_mut(section).extend(self.0.take()));
    }
}

fn on_timer() {
    static READING: AtomicU8 = AtomicU8::new(0);
    let mut block = Block::allocate().expect("there is a block for every queue slot");
    block.get_samples().fill(READING.fetch_add(1, Relaxed));
    // A job that is rejected is dropped here, and so is one that is evicted.
    let _ = POOL.execute(move || process_block(block));
}

fn process_block(mut block: Block) {
    let reading = block.get_samples()[0];
    // For one block this takes several timer periods.
    while reading == 20 && POOL.stats().evicted < 2 {}
    assert!(block.get_samples().iter().all(|&sample| sample == reading));
    if reading == 50 {
        POOL.shutdown();
    }
}

#[board::entry]
fn main() -> ! {
    static STORAGE: ConstStaticCell<[Samples; BLOCK_COUNT]> =
        ConstStaticCell::new([[0; 512]; BLOCK_COUNT]);
    STORAGE
        .take()
        .iter_mut()
        .for_each(|samples| drop(Block::new(samples)));

    board::start_timer(1000, on_timer);
    while POOL.stats().rejected < 2 {
        POOL.poll();
        POOL.sleep();
    }

    let (stats, free) =
        critical_section::with(|section| (POOL.stats(), FREE_BLOCKS.borrow_ref(section).len()));
    defmt::println!(
        "{} processed, {} evicted, {} rejected",
        stats.completed,
        stats.evicted,
        stats.rejected
    );
    assert_eq!((free, stats.evicted), (BLOCK_COUNT, 2));
    board::exit(0)
}
