//! Memory and CPU use over time, in a bounded number of points.

use mprof_store::rank::Usage;

const MOST_POINTS: usize = 128;
const FIRST_STEP_NS: u64 = 50_000_000;

/// After its first point, it keeps one for each step of time, and doubles the step when it is full.
/// A point has the greatest memory since the one before, so that no peak is lost.
#[derive(Default)]
pub struct Series {
    points: Vec<Usage>,
    doublings: u32,
}

impl Series {
    pub fn add(&mut self, point: Usage) {
        self.place(point);
        while self.points.len() > MOST_POINTS {
            self.doublings += 1;
            std::mem::take(&mut self.points).into_iter().for_each(|point| self.place(point));
        }
    }

    fn place(&mut self, point: Usage) {
        let step_ns = FIRST_STEP_NS << self.doublings;
        match &mut self.points[..] {
            [_, .., last] if last.at_ns / step_ns == point.at_ns / step_ns => {
                *last = Usage { rss_bytes: point.rss_bytes.max(last.rss_bytes), ..point };
            }
            _ => self.points.push(point),
        }
    }

    pub fn points(&self) -> Vec<Usage> {
        self.points.clone()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_run_keeps_its_ends_and_its_peak_in_few_points() {
        let mut series = Series::default();
        for look in 0..100_000 {
            let rss_bytes = if look == 31_337 { 900 } else { 100 };
            series.add(Usage { at_ns: look * 100_000_000, rss_bytes, cpu_ns: look });
        }
        let points = series.points();
        assert!((MOST_POINTS / 2..=MOST_POINTS).contains(&points.len()));
        assert_eq!((points[0].cpu_ns, points.last().unwrap().cpu_ns), (0, 99_999));
        assert_eq!(points.iter().filter(|point| point.rss_bytes == 900).count(), 1);
    }
}
