version: 1
vehicle_id: 皖A·001
cameras:
  front:
    resolution: [64, 48]
    intrinsic:
    - [50.0, 0.0, 32.0]
    - [0.0, 50.0, 24.0]
    - [0.0, 0.0, 1.0]
    model: plumb_bob
    distortion: [0.0, 0.0, 0.0, 0.0, 0.0]
  rear:
    resolution: [64, 48]
    intrinsic:
    - [50.0, 0.0, 32.0]
    - [0.0, 50.0, 24.0]
    - [0.0, 0.0, 1.0]
    model: plumb_bob
    distortion: [0.0, 0.0, 0.0, 0.0, 0.0]
lidars:
  top: {beam: 32}
  side: {}
