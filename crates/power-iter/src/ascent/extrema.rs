//! From the ends of the runs to distinct limits: sharp ones, flat ones and continua.

use tensor_core::{Vectors, add_scaled, dot, norm, normalize};

use super::{
    climber::{Climber, Point, Terrain},
    gauge, tangent,
};
use crate::{Continuum, Heading, Limit, choose_sign, columns};

/// The usual nudge, in radians, and the longest.
const NUDGE: [f64; 2] = [0.05, 0.5];
/// No limit is placed more finely than this, in radians.
const FINEST: f64 = 1e-5;

/// Where one run ended, or several that cannot be told apart.
#[derive(Clone)]
struct End<'a> {
    /// The run with the least gradient, and its last point.
    climber: usize,
    point: &'a Point,
    count: usize,
    /// λ, or for odd order |λ|, and its error.
    level: f64,
    error: f64,
    /// How far the true limit may be.
    blur: f64,
}

impl<'a> End<'a> {
    fn of(index: usize, climber: &'a Climber, terrain: &Terrain) -> Option<Self> {
        let point = climber.limit()?;
        let is_odd = terrain.order % 2 == 1;
        // A run that stalled has no trail to go by, and its limit may be as flat as an eighth power.
        let root = if climber.has_stalled { 1.0 / 7.0 } else { 0.5 };
        Some(Self {
            climber: index,
            point,
            count: 1,
            level: if is_odd { point.eigenvalue.abs() } else { point.eigenvalue },
            error: point.steepness + terrain.rounding(point),
            blur: 2.0 * climber.way_left() + climber.run.residual.powf(root).max(FINEST),
        })
    }

    fn ties_with(&self, other: &End) -> bool {
        (self.level - other.level).abs() <= self.error + other.error
    }

    /// The distance between the vectors, whatever their signs.
    fn distance(&self, other: &End) -> f64 {
        (2.0 - 2.0 * dot(&self.point.vector, &other.point.vector).abs()).max(0.0).sqrt()
    }

    fn coincides_with(&self, other: &End) -> bool {
        self.ties_with(other) && self.distance(other) <= self.blur + other.blur
    }

    fn absorb(&mut self, other: &Self) {
        if other.point.steepness < self.point.steepness {
            (self.climber, self.point) = (other.climber, other.point);
        }
        self.count += other.count;
    }
}

fn ends<'a>(climbers: &'a [Climber], terrain: &Terrain) -> Vec<End<'a>> {
    climbers.iter().enumerate().filter_map(|(i, climber)| End::of(i, climber, terrain)).collect()
}

/// The ends, with those that coincide joined. The most blurred take in the others.
fn distinct_ends<'a>(climbers: &'a [Climber], terrain: &Terrain) -> Vec<End<'a>> {
    let mut ends = ends(climbers, terrain);
    ends.sort_by(|a, b| b.blur.total_cmp(&a.blur));
    let mut distinct: Vec<End> = Vec::new();
    for end in ends {
        match distinct.iter_mut().find(|known| known.coincides_with(&end)) {
            Some(known) => known.absorb(&end),
            None => distinct.push(end),
        }
    }
    distinct
}

/// The runs that met the `tolerance` far from their limit, or share their eigenvalue with a run
/// that ended elsewhere.
pub(super) fn in_doubt(climbers: &[Climber], terrain: &Terrain, tolerance: f64) -> Vec<usize> {
    let (ends, near) = (ends(climbers, terrain), tolerance.sqrt().max(FINEST));
    let is_in_doubt = |end: &&End| {
        climbers[end.climber].way_left() > near
            || ends.iter().any(|other| end.ties_with(other) && end.distance(other) > near)
    };
    ends.iter().filter(is_in_doubt).map(|end| end.climber).collect()
}

/// A run from beside each limit that shares its eigenvalue, on the side of the nearest such other.
pub(super) fn nudge(climbers: &[Climber], terrain: &Terrain) -> Vec<(usize, Climber)> {
    let ends = distinct_ends(climbers, terrain);
    let nudged = |end: &End| {
        let others =
            ends.iter().filter(|other| other.climber != end.climber && end.ties_with(other));
        let (distance, nearest) =
            others.map(|other| (end.distance(other), other)).min_by(|a, b| a.0.total_cmp(&b.0))?;
        let (here, there) = (&end.point.vector, &nearest.point.vector);
        let mut way = tangent(there.clone(), here);
        normalize(&mut way);
        // That way may happen to be at right angles to a continuum.
        add_scaled(&mut way, 0.5, &tangent(gauge(here.len(), 0), here));
        normalize(&mut way);
        // Out of the limit's own blur, but not into the basin of its neighbour.
        let angle = NUDGE[0].min(distance / 4.0).max(6.0 * end.blur).min(NUDGE[1]);
        let mut start = here.clone();
        add_scaled(&mut start, angle.tan().copysign(dot(here, there)), &way);
        normalize(&mut start);
        Some((end.climber, climbers[end.climber].companion(start)))
    };
    ends.iter().filter_map(nudged).collect()
}

/// The distinct limits, by falling |λ|. Those whose `nudged` runs did not come back are joined
/// into one continuum for each eigenvalue.
pub(super) fn list(
    climbers: &[Climber],
    nudged: &[(usize, Climber)],
    terrain: &Terrain,
) -> Vec<Limit> {
    let nudged_end = |end: &End| {
        let (index, climber) = nudged.iter().find(|(index, _)| *index == end.climber)?;
        End::of(*index, climber, terrain)
    };
    let comes_back = |end: &End| nudged_end(end).is_some_and(|other| end.coincides_with(&other));
    let stays_level = |end: &End| nudged_end(end).is_some_and(|other| end.ties_with(&other));
    let ends = distinct_ends(climbers, terrain);
    let proofs: Vec<End> =
        ends.iter().filter(|end| stays_level(end) && !comes_back(end)).cloned().collect();
    // A run that is nudged off a shoulder may climb away, and then the others speak for it.
    let is_loose = |end: &End| proofs.iter().any(|proof| proof.ties_with(end)) && !comes_back(end);
    let (loose, isolated): (Vec<_>, Vec<_>) = ends.into_iter().partition(is_loose);
    let mut continua: Vec<(End, Vec<End>)> = Vec::new();
    for end in loose {
        match continua.iter_mut().find(|(known, _)| known.ties_with(&end)) {
            Some((known, members)) => {
                known.absorb(&end);
                members.push(end);
            }
            None => continua.push((end.clone(), vec![end])),
        }
    }

    let isolated = isolated.into_iter().map(|end| (end, Vec::new()));
    let mut extrema: Vec<_> = (continua.into_iter().chain(isolated))
        .map(|(end, members)| {
            let (eigenvalue, vector) = signed_pair(end.point, terrain);
            let climber = &climbers[end.climber];
            let turn = dot(&vector, &end.point.vector).powi(terrain.order as i32);
            Limit {
                eigenvalue,
                vector,
                count: end.count,
                residual: climber.run.residual,
                heading: Some(Heading::of(climber.direction * turn)),
                continuum: continuum(&members, terrain),
            }
        })
        .collect();
    extrema.sort_by(|a, b| b.eigenvalue.abs().total_cmp(&a.eigenvalue.abs()));
    extrema
}

fn signed_pair(point: &Point, terrain: &Terrain) -> (f64, Vec<f64>) {
    let is_zero = point.eigenvalue.abs() <= terrain.rounding(point);
    let mut eigenvalue = if is_zero { 0.0 } else { point.eigenvalue };
    let mut vector = point.vector.clone();
    choose_sign(terrain.order, &mut eigenvalue, &mut vector);
    (eigenvalue, vector)
}

fn continuum(members: &[End], terrain: &Terrain) -> Option<Continuum> {
    let n = members.first()?.point.vector.len();
    let vectors: Vec<_> = members.iter().map(|end| signed_pair(end.point, terrain).1).collect();
    // The blurs together can raise no singular value by more than this.
    let noise = norm(&members.iter().map(|end| end.blur).collect::<Vec<_>>());
    Some(Continuum { span: columns(&Vectors::from_rows(n, &vectors)).rank(noise).max(2), vectors })
}
