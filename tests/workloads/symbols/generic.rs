mod geometry {
    pub struct Ring<T>(pub Vec<T>);

    impl<T: Copy + Into<u64>> Ring<T> {
        #[inline(never)]
        pub fn perimeter(&self) -> u64 {
            self.0.iter().map(|&side| side.into() * 3).filter(|side| side % 7 != 0).sum()
        }
    }
}

fn main() {
    let sides: Vec<u32> = (0..std::env::args().count() as u32 * 100).collect();
    println!("{}", geometry::Ring(sides).perimeter());
}
