//! Where the nodes of a grid lie. The files of other forms are read back in `python/tests/test_grids.py`.

use crate::{Scratch, column};

/// A plane over the triangle with corners (0, 0), (4, 0) and (0, 4).
fn triangle() -> Scratch {
    let scratch = Scratch::new();
    scratch.write("plane.csv", "x,y,h\n0,0,0\n4,0,4\n0,4,40\n1,1,11\n");
    scratch.ok("fit plane.csv -o f.optrec --class thin-plate --noise none");
    scratch
}

/// A row of marks for each row of nodes, with a dot for a gap.
fn drawn(printed: &str, width: usize) -> Vec<String> {
    let marks = |row: &[f64]| row.iter().map(|value| if value.is_nan() { '.' } else { '#' }).collect();
    column(printed, "value").chunks(width).map(marks).collect()
}

#[test]
fn nodes_run_east_then_south_and_match_predict() {
    let scratch = triangle();
    scratch.ok("grid f.optrec -o grid.csv --shape 3x2 --domain -1:1,2:3 --threshold 25 --gradient");
    let written = String::from_utf8(scratch.read("grid.csv")).unwrap();
    assert_eq!(column(&written, "x"), [-1.0, 0.0, 1.0, -1.0, 0.0, 1.0]);
    assert_eq!(column(&written, "y"), [3.0, 3.0, 3.0, 2.0, 2.0, 2.0]);
    assert!(
        column(&written, "value").iter().zip([29, 30, 31, 19, 20, 21]).all(|(a, b)| (a - f64::from(b)).abs() < 1e-9)
    );
    let predicted = scratch.ok("predict f.optrec grid.csv --threshold 25 --gradient");
    ["lower", "upper", "d_y"].iter().for_each(|name| assert_eq!(column(&written, name), column(&predicted, name)));
}

#[test]
fn a_step_is_exact_unless_the_ends_were_stated() {
    let scratch = triangle();
    assert_eq!(column(&scratch.ok("grid f.optrec --axes x --step 1.5"), "x"), [0.0, 1.5, 3.0, 4.5]);
    let (printed, remarks) = scratch.run("grid f.optrec --axes x --at y=1 --step 1.5 --domain 0:4", 0);
    assert!(column(&printed, "x") == [0.0, 4.0 / 3.0, 8.0 / 3.0, 4.0] && remarks.contains("both ends"), "{remarks}");
    assert_eq!(column(&scratch.ok("grid f.optrec --axes y --step 0.1 --domain 0:0.7"), "y").len(), 8);
}

#[test]
fn masks_keep_their_boundary_and_blank_their_holes() {
    let scratch = triangle();
    let hull = scratch.ok("grid f.optrec --step 1 --mask hull");
    assert_eq!(drawn(&hull, 5), ["#....", "##...", "###..", "####.", "#####"]);
    let ring = r#"[[[0,1,9],[3,1,9],[3,4,9],[0,4,9],[0,1,9]], [[0.5,1.5],[2.5,1.5],[2.5,2.5],[0.5,2.5]]]"#;
    let corner = r#"[[[2.5,-1],[9,-1],[9,1.5],[2.5,1.5]]]"#;
    let geometry = format!(r#"{{"type": "MultiPolygon", "coordinates": [{ring}, {corner}]}}"#);
    let features =
        format!(r#"[{{"type": "Feature", "geometry": null}}, {{"type": "Feature", "geometry": {geometry}}}]"#);
    scratch.write("site.geojson", format!("\u{feff}{{\"features\": {features}, \"type\": \"FeatureCollection\"}}"));
    let masked = scratch.ok("grid f.optrec --step 1 --mask site.geojson");
    assert_eq!(drawn(&masked, 5), ["####.", "####.", "#..#.", "#####", "...##"]);
    scratch.refuses(
        "grid f.optrec --domain 50:60 --mask site.geojson -o g.tif",
        1,
        "spans 0:9,-1:4 and the grid 50:60",
    );
    scratch.refuses("grid f.optrec --mask plane.csv", 1, "GeoJSON");
}

#[test]
fn a_slice_holds_dates_and_labels_and_crosses_the_date_line() {
    let scratch = Scratch::new();
    scratch.table("sea.csv", "day,kind,lon,lat,t", 30, |k| {
        let (kind, lon) = (if k % 3.0 == 0.0 { "=buoy" } else { "ship" }, [178, 179, -179, -178][k as usize % 4]);
        format!("2024-03-{:02},{kind},{lon},{},{}", k + 1.0, k % 7.0, k.sin())
    });
    scratch.ok("fit sea.csv -o f.optrec --lonlat lon,lat");
    let (printed, remarks) = scratch.run("grid f.optrec --shape 5x2 --mask hull", 0);
    assert!(remarks.contains(r#""day" is 2024-03-16 and "kind" is ship"#), "{remarks}");
    assert!(column(&printed, "lon").windows(2).take(4).all(|pair| (pair[1] - pair[0] - 1.0).abs() < 1e-9));
    assert_eq!(drawn(&printed, 5), ["#####", "#####"]);
    let printed =
        scratch.ok("grid f.optrec --axes day --step 14.5 --domain 2024-03-01:2024-03-30 --at kind==buoy,lat=-2");
    assert!(printed.lines().nth(2).unwrap().starts_with("2024-03-15T12:00:00,'=buoy,"), "{printed}");
    scratch.refuses("grid f.optrec --axes kind,day", 2, "is a category");
    scratch.refuses("grid f.optrec --at kind=whale", 2, "not among the labels");
    scratch.refuses("grid f.optrec -o g.tif --crs EPSG:32633", 2, "nothing is reprojected");
}

#[test]
fn grids_that_cannot_be_are_refused() {
    let scratch = triangle();
    for (flags, status, words) in [
        ("-o g.tif --shape 10000000x10000000", 1, "more than the limit"),
        ("-o g.tif --step 1e-300", 1, "more than the limit"),
        ("--shape 1x5", 2, "at least 2"),
        ("--step -1", 2, "above 0"),
        ("--shape 5x5x5", 2, "an input for each axis"),
        ("--axes x,x", 2, "given twice"),
        ("--at z=1", 2, "no input \"z\""),
        ("--domain 0:1,0:1,0:1", 2, "3 sides"),
        ("-o g.jpg", 2, "not as .jpg"),
        ("-o g.tif --axes x", 2, "2 axes"),
        ("-o g.asc --band width", 2, "no band"),
        ("-o g.tif --crs EPSG:1", 2, "no system"),
        ("-o g.tif --crs EPSG:4326 --domain 0:500", 2, "is in degrees"),
    ] {
        scratch.refuses(&format!("grid f.optrec {flags}"), status, words);
    }
}
