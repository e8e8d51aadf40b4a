//! The perceptual hash that the reference's bundles keep of a region. It is taken of the edges, so a change of theme
//! moves it little.

use crate::image::{gray, size};
use oaf_desktop::Frame;
use std::f64::consts::PI;

const SIDE: usize = 32;

/// One bit for each of the 8 by 8 lowest frequencies, set if it is above their median. `None` for an empty frame.
pub fn of_edges(frame: &Frame) -> Option<u64> {
    let (width, height) = Some(size(frame)).filter(|(width, _)| *width > 0)?;
    let grays = gray(frame);
    // Pillow's FIND_EDGES, which leaves the rim as it is.
    let edge = |at: usize| {
        let (x, y) = (at % width, at / width);
        if x == 0 || y == 0 || x == width - 1 || y == height - 1 {
            return f64::from(grays[at]);
        }
        let near: i32 = [at - width, at, at + width]
            .iter()
            .flat_map(|&at| &grays[at - 1..=at + 1])
            .map(|&v| i32::from(v))
            .sum();
        f64::from((9 * i32::from(grays[at]) - near).clamp(0, 255))
    };
    let byte = |value: f64| value.round().clamp(0.0, 255.0);
    let edges: Vec<_> = (0..grays.len()).map(edge).collect();
    let small = weighed(&weighed(&edges, &lanczos(width), byte), &lanczos(height), byte);
    let wave =
        |k: usize| (0..SIDE).map(|n| (PI * (k * (2 * n + 1)) as f64 / (2 * SIDE) as f64).cos()).collect();
    let waves: Vec<Vec<f64>> = (0..8).map(wave).collect();
    // Rounded, so that frequencies that are absent are equal.
    let spectrum = weighed(&weighed(&small, &waves, |value| value), &waves, |value| (value * 1e6).round());
    let mut sorted = spectrum.clone();
    sorted.sort_by(f64::total_cmp);
    let median = sorted[31].midpoint(sorted[32]);
    Some(spectrum.iter().fold(0, |hash, &value| hash << 1 | u64::from(value > median)))
}

/// Each row times each list of weights. The result is transposed, so a second call does the columns.
fn weighed(values: &[f64], weights: &[Vec<f64>], finish: fn(f64) -> f64) -> Vec<f64> {
    let dot = |row: &[f64], weights: &[f64]| finish(row.iter().zip(weights).map(|(a, b)| a * b).sum());
    weights
        .iter()
        .flat_map(|weights| values.chunks(weights.len()).map(move |row| dot(row, weights)))
        .collect()
}

/// For each of the small picture's pixels, the weight of every old one.
fn lanczos(old: usize) -> Vec<Vec<f64>> {
    let step = old as f64 / SIDE as f64;
    let sinc = |x: f64| if x == 0.0 { 1.0 } else { (PI * x).sin() / (PI * x) };
    let one = |index: usize| {
        let distances = (0..old).map(|at| (at as f64 + 0.5 - (index as f64 + 0.5) * step) / step.max(1.0));
        let weights: Vec<_> =
            distances.map(|x| if x.abs() < 3.0 { sinc(x) * sinc(x / 3.0) } else { 0.0 }).collect();
        let total: f64 = weights.iter().sum();
        weights.into_iter().map(|weight| weight / total).collect()
    };
    (0..SIDE).map(one).collect()
}
