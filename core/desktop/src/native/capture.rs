//! The pixels of an area, which may lie across monitors.

use super::broken;
use crate::{DeskError, Frame, Rect, Result};
use xcap::{Monitor, XCapResult};

const MOST_PIXELS: u64 = 1 << 26;

/// `scale` is how many of our pixels make one of the system's units. What is on no monitor is black.
pub fn capture(area: Rect, scale: u32) -> Result<Frame> {
    let pixels = u64::from(area.width) * u64::from(area.height);
    if pixels > MOST_PIXELS {
        return Err(DeskError::Missed(format!("no more than {MOST_PIXELS} pixels are captured at once")));
    }
    let mut frame = Frame { rect: area, rgb: vec![0; pixels as usize * 3] };
    let drawn =
        Monitor::all().and_then(|all| all.iter().try_for_each(|monitor| draw(&mut frame, monitor, scale)));
    drawn.map(|()| frame).map_err(|why| broken("the screen cannot be captured", why))
}

fn draw(frame: &mut Frame, monitor: &Monitor, scale: u32) -> XCapResult<()> {
    let (x, y) = (monitor.x()? * scale.cast_signed(), monitor.y()? * scale.cast_signed());
    let part =
        frame.rect.within(Rect { x, y, width: monitor.width()? * scale, height: monitor.height()? * scale });
    if part.is_empty() {
        return Ok(());
    }
    // The whole units of the system that hold the part.
    let (left, top) = (part.x.abs_diff(x), part.y.abs_diff(y));
    let width = (left + part.width).div_ceil(scale) - left / scale;
    let height = (top + part.height).div_ceil(scale) - top / scale;
    let image = monitor.capture_region(left / scale, top / scale, width, height)?;
    for row in 0..part.height {
        let start = (part.y.abs_diff(frame.rect.y) + row) * frame.rect.width + part.x.abs_diff(frame.rect.x);
        let line = frame.rgb[start as usize * 3..].chunks_exact_mut(3);
        // A monitor that is coarser than the finest gives fewer pixels.
        let from_y = (top % scale + row) * image.height() / (height * scale);
        for (column, to) in (0..part.width).zip(line) {
            let from_x = (left % scale + column) * image.width() / (width * scale);
            if let Some(pixel) = image.get_pixel_checked(from_x, from_y) {
                to.copy_from_slice(&pixel.0[..3]);
            }
        }
    }
    Ok(())
}
