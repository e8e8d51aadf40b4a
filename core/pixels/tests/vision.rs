//! Template match against its definition, and OCR without its models. tests/interop and tests/desktop read real text.

use oaf_desktop::{Frame, Rect};
use oaf_pixels::image::{crop, from_gray, from_png, resized, to_png};
use oaf_pixels::ocr::Ocr;
use oaf_pixels::{PixelError, template};

/// Blocks of random grays, with its corner left of the desktop's origin.
fn noise(width: u32, height: u32) -> Frame {
    let gray =
        |at: u32| xxhash_rust::xxh3::xxh3_64(&(at % width / 3 + at / width / 3 * width).to_le_bytes()) as u8;
    let frame = from_gray(&(0..width * height).map(gray).collect::<Vec<_>>(), width, height);
    Frame { rect: Rect { x: -50, y: 7, ..frame.rect }, ..frame }
}

#[test]
fn a_part_is_found_wherever_it_lies_and_scores_as_defined() {
    let frame = noise(700, 421);
    for (x, y, width, height) in
        [(-50, 7, 30, 20), (610, 408, 40, 20), (177, 230, 160, 64), (-50, 100, 700, 9)]
    {
        let rect = Rect { x, y, width, height };
        let part = crop(&frame, rect);
        let found = template::find(&frame, frame.rect, &part, &[1.0]);
        assert_eq!(found.only(0.999, 0.2).map(|best| best.rect), Some(rect));
        for place in template::places(&frame, frame.rect, &part, &[1.0]).take(5) {
            assert!((place.score - template::similarity(&crop(&frame, place.rect), &part)).abs() < 1e-3);
        }
    }
}

#[test]
fn a_part_is_found_at_another_scale() {
    let small = noise(200, 120);
    let (part, frame) =
        (crop(&small, Rect { x: 30, y: 47, width: 60, height: 24 }), resized(&small, 300, 180));
    let best = template::find(&frame, frame.rect, &part, template::SCALES).only(0.95, 0.2);
    assert_eq!(
        best.map(|best| (best.scale, best.rect)),
        Some((1.5, Rect { x: 70, y: 67, width: 90, height: 36 }))
    );
}

#[test]
fn a_part_that_is_there_twice_has_no_clear_place() {
    let once = noise(120, 60);
    let frame = Frame { rect: Rect { height: 120, ..once.rect }, rgb: once.rgb.repeat(2) };
    let found =
        template::find(&frame, frame.rect, &crop(&once, Rect { x: 0, y: 20, width: 40, height: 20 }), &[1.0]);
    assert!(found.runner_up.is_some_and(|other| other.score > 0.999));
    assert_eq!(found.only(0.9, 0.01), None);
}

#[test]
fn odd_pictures_find_nothing() {
    let (frame, blank) = (noise(64, 64), from_gray(&[9; 400], 20, 20));
    let cut_short = Frame { rgb: vec![0; 10], ..frame.clone() };
    let far = Rect { x: i32::MAX, y: i32::MIN, width: u32::MAX, height: 5 };
    for (frame, area, part) in [
        (&frame, frame.rect, &blank),
        (&blank, blank.rect, &frame),
        (&cut_short, frame.rect, &frame),
        (&frame, far, &frame),
    ] {
        assert_eq!(template::find(frame, area, part, &[1.0, 0.0, f32::NAN, 1e30]).best, None);
    }
    let png = to_png(&frame).unwrap();
    assert_eq!(from_png(&png).unwrap().rgb, frame.rgb);
    assert!(from_png(&png[..png.len() / 2]).is_err());
}

#[test]
fn missing_models_are_named_only_when_there_is_something_to_read() {
    let (mut ocr, blank, frame) =
        (Ocr::new(Some("no-such-folder".into())), from_gray(&[9; 400], 20, 20), noise(64, 64));
    assert_eq!(ocr.read(&blank, blank.rect), Ok(Vec::new()));
    assert!(
        matches!(ocr.read(&frame, frame.rect), Err(PixelError::NoModels(why)) if why.contains("no-such-folder"))
    );
}
