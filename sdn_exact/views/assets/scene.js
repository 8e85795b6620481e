// A map's cells in the square [-1, 1]², and how to trace them on a canvas. A view is { x, y, reach }.

const WHOLE = { x: 0, y: 0, reach: 1 };

async function unpack(text) {
  const letters = atob(text), bytes = new Uint8Array(letters.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = letters.charCodeAt(i);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"))).arrayBuffer();
}

class Scene {
  static async load(packed) {
    const scene = Object.assign(new Scene(), packed);
    for (const [name, text] of Object.entries(packed.integers)) scene[name] = new Int32Array(await unpack(text));
    scene.points = new Float64Array(await unpack(packed.points));
    scene.patterns = new TextDecoder().decode(await unpack(packed.patterns)).split("\n");
    scene.prepare();
    return scene;
  }

  prepare() {
    this.flat = this.axes.length === 1;
    this.boxes = new Float64Array(4 * this.labels.length);
    this.labels.forEach((_, cell) => this.boxes.set(this.bounds([cell]), 4 * cell));
    const parting = (groups) => this.segmentsWhere((a, b) => a >= 0 && b >= 0 && groups[a] !== groups[b]);
    this.regionBorders = parting(this.owners);
    this.classBorders = parting(this.labels);
    this.cellSegments = Array.from(this.labels, () => []);
    this.sides.forEach((cell, place) => cell >= 0 && this.cellSegments[cell].push(place));
    for (const mark of this.marks) {
      const [left, bottom, right, top] = this.bounds(mark.cells);
      Object.assign(mark, { outline: this.outline(mark.cells), size: Math.max(right - left, this.flat ? 0 : top - bottom) });
    }
  }

  bounds(cells) {
    let left = Infinity, bottom = Infinity, right = -Infinity, top = -Infinity;
    for (const cell of cells) {
      for (let i = this.starts[cell]; i < this.starts[cell + 1]; i++) {
        const x = this.points[2 * i], y = this.points[2 * i + 1];
        left = Math.min(left, x), bottom = Math.min(bottom, y), right = Math.max(right, x), top = Math.max(top, y);
      }
    }
    return [left, bottom, right, top];
  }

  segmentsWhere(test) {
    const found = [];
    for (let i = 0; i < this.sides.length; i += 2) if (test(this.sides[i], this.sides[i + 1])) found.push(i / 2);
    return found;
  }

  outline(cells) {
    const inside = new Set(cells);
    const outer = cells.flatMap((cell) => this.cellSegments[cell]).filter((place) => !inside.has(this.sides[place ^ 1]));
    return outer.map((place) => place >> 1);
  }

  cellsOf(region) {
    const cells = [];
    this.owners.forEach((owner, cell) => owner === region && cells.push(cell));
    return cells;
  }

  cellsIn(view) {
    const cells = [], boxes = this.boxes, tall = this.flat ? 1 : view.reach;
    const left = view.x - view.reach, right = view.x + view.reach, bottom = view.y - tall, top = view.y + tall;
    for (let i = 0; i < boxes.length; i += 4) {
      if (boxes[i] <= right && boxes[i + 2] >= left && boxes[i + 1] <= top && boxes[i + 3] >= bottom) cells.push(i / 4);
    }
    return cells;
  }

  cellAt(x, y) {
    return this.cellsIn({ x, y, reach: 0 }).find((cell) => {
      const corners = this.corners(cell);
      const turns = corners.map(([ax, ay], i) => {
        const [bx, by] = corners[(i + 1) % corners.length];
        return (bx - ax) * (y - ay) - (by - ay) * (x - ax) + 1e-13 * Math.hypot(x - ax, y - ay);
      });
      return turns.every((turn) => turn >= 0);
    });
  }

  corners(cell) {
    const corners = [];
    for (let i = this.starts[cell]; i < this.starts[cell + 1]; i++) corners.push(this.point(i));
    return corners;
  }

  point(index) {
    return [this.points[2 * index], this.points[2 * index + 1]];
  }

  pixel([x, y], view, size) {
    const up = this.flat ? y : (y - view.y) / view.reach;
    return [(((x - view.x) / view.reach + 1) * size) / 2, ((1 - up) * size) / 2];
  }
}

// Draws a scene on a square canvas, in CSS pixels. Canvases round to float32, so far-off points are clipped away first.
class Pen {
  constructor(canvas, scene, view) {
    this.size = canvas.clientWidth;
    canvas.width = canvas.height = Math.max(1, Math.round(this.size * devicePixelRatio));
    this.context = canvas.getContext("2d", { willReadFrequently: true });
    this.context.scale(canvas.width / this.size, canvas.width / this.size);
    Object.assign(this, { scene, view });
  }

  pixel(place) {
    return this.scene.pixel(place, this.view, this.size);
  }

  holds(pixel, margin = -1) {
    return pixel.every((value) => value >= margin && value <= this.size - margin);
  }

  clipped(pixels) {
    const middle = this.size / 2;
    if (pixels.every(([x, y]) => Math.abs(x - middle) < this.size && Math.abs(y - middle) < this.size)) return pixels;
    for (const [axis, sign] of [[0, 1], [0, -1], [1, 1], [1, -1]]) {
      const room = (pixel) => this.size - sign * (pixel[axis] - middle);
      pixels = pixels.flatMap((a, i, all) => {
        const b = all[(i + 1) % all.length], share = room(a) / (room(a) - room(b));
        const crossing = room(a) >= 0 !== room(b) >= 0 ? [a.map((value, k) => value + share * (b[k] - value))] : [];
        return room(a) >= 0 ? [a, ...crossing] : crossing;
      });
    }
    return pixels;
  }

  trace(points) {
    const pixels = this.clipped(points.map((point) => this.pixel(point)));
    pixels.forEach(([x, y], i) => (i ? this.context.lineTo(x, y) : this.context.moveTo(x, y)));
  }

  // As one path, so that no seam shows between the cells.
  fill(cells, color, alpha = 1) {
    Object.assign(this.context, { fillStyle: color, globalAlpha: alpha }).beginPath();
    for (const cell of cells) this.trace(this.scene.corners(cell));
    this.context.fill();
  }

  stroke(segments, color, width, alpha = 1) {
    const { scene, context } = this, lineCap = alpha < 1 ? "butt" : "round";
    Object.assign(context, { strokeStyle: color, lineWidth: width, globalAlpha: alpha, lineCap }).beginPath();
    for (const i of segments) this.trace([scene.point(scene.segments[2 * i]), scene.point(scene.segments[2 * i + 1])]);
    context.stroke();
  }

  box([left, bottom, right, top], color, width, dashes = []) {
    Object.assign(this.context, { strokeStyle: color, lineWidth: width, globalAlpha: 1, lineCap: "butt" }).beginPath();
    this.trace([[left, bottom], [right, bottom], [right, top], [left, top]]);
    this.context.closePath();
    this.context.setLineDash(dashes);
    this.context.stroke();
    this.context.setLineDash([]);
  }

  circle([x, y], radius, stroke, fill) {
    Object.assign(this.context, { strokeStyle: stroke, fillStyle: fill, lineWidth: fill ? 1.5 : 2, globalAlpha: 1 });
    this.context.beginPath();
    this.context.arc(x, y, radius, 0, 2 * Math.PI);
    if (fill) this.context.fill();
    this.context.stroke();
  }

  crosshair([x, y], ink) {
    const { context } = this;
    for (const [strokeStyle, lineWidth] of [["#fff", 4], [ink, 2]]) {
      Object.assign(context, { strokeStyle, lineWidth, globalAlpha: 1 }).beginPath();
      for (const [right, down] of [[1, 0], [-1, 0], [0, 1], [0, -1]]) {
        context.moveTo(x + 4 * right, y + 4 * down);
        context.lineTo(x + 14 * right, y + 14 * down);
      }
      context.stroke();
    }
  }

  ground(classes, ink, borders = true) {
    const { scene } = this, cells = scene.cellsIn(this.view), seen = new Uint8Array(scene.labels.length);
    const byClass = classes.map(() => []);
    for (const cell of cells) byClass[scene.labels[cell]].push(cell), (seen[cell] = 1);
    const commonest = byClass.reduce((best, some, label) => (some.length > byClass[best].length ? label : best), 0);
    Object.assign(this.context, { fillStyle: classes[commonest][1] }).fillRect(0, 0, this.size, this.size);
    byClass.forEach((some, label) => label === commonest || this.fill(some, classes[label][1]));
    const visible = (segments) => segments.filter((i) => seen[scene.sides[2 * i]]);
    if (borders) this.stroke(visible(scene.regionBorders), ink, 0.8, Math.min(0.35, 1.8 / cells.length ** 0.25));
    this.stroke(visible(scene.classBorders), ink, borders ? 1.5 : 0.7);
  }
}
