// The photo under a finger: tap, drag, pinch and brush. Places are in the pixels of the photo at its full size.

const INKS = { crop: "#008cff", weed: "#ff2828", soil: "#8a6432" };
const MARK_PX = 6, BRUSH_PX = 11, RING_PX = 24; // radii on the screen
const SLOP_PX = 8; // a finger that moves less has tapped
const OVERSHOOT_PX = 70; // so that a plant at the photo's edge can be dragged out from under the buttons
const MOST_ZOOM = 12, LEAD_ZOOM = 2;

export class Viewer {
  marks = []; // each with x_px, y_px, role, and radius_px if it is of a stroke
  brushRole = null; // while there is one, a single finger paints
  showsColours = true;
  onTap = () => {};
  onStroke = () => {};
  #canvas; #image; #overlay; #ring; #size;
  #centre = { x: 0, y: 0 }; #zoom = 1; // a zoom of 1 shows the whole photo
  #fingers = new Map(); #gesture = null; #stroke = [];

  constructor(canvas) {
    this.#canvas = canvas;
    new ResizeObserver(() => this.draw()).observe(canvas);
    canvas.onpointerdown = (event) => this.#down(event);
    canvas.onpointermove = (event) => this.#move(event);
    canvas.onpointerup = canvas.onpointercancel = (event) => this.#up(event);
    canvas.oncontextmenu = (event) => event.preventDefault();
    canvas.addEventListener("wheel", (event) => {
      event.preventDefault();
      this.zoomBy(Math.exp(-event.deltaY / 400), this.#spot(event));
    }, { passive: false });
  }

  // `ring` is a place to lead to. A narrow screen is filled, since the whole photo would be too small to tap.
  show(image, width, height, ring) {
    [this.#image, this.#overlay, this.#ring, this.#size] = [image, null, ring, { x: width, y: height }];
    [this.#centre, this.#gesture, this.#stroke] = [ring ? { ...ring } : { x: width / 2, y: height / 2 }, null, []];
    const { clientWidth, clientHeight } = this.#canvas, scales = [clientWidth / width, clientHeight / height];
    const filling = Math.max(...scales) / Math.min(...scales) || 1;
    this.#zoom = clientWidth > 700 ? 1 : Math.max(filling, ring ? LEAD_ZOOM : 1);
    for (const [axis, side] of ring && clientWidth ? [["x", clientWidth], ["y", clientHeight]] : []) {
      // As little beyond the photo's edge as keeps the ring clear of the screen's.
      const half = side / this.#scale / 2, room = Math.max(0, half - OVERSHOOT_PX / this.#scale);
      this.#centre[axis] = clamp(clamp(ring[axis], half, this.#size[axis] - half), ring[axis] - room, ring[axis] + room);
    }
    this.draw();
  }

  setOverlay(overlay) {
    this.#overlay = overlay;
    this.draw();
  }

  zoomBy(factor, spot = { x: 0, y: 0 }) {
    if (!this.#image) return;
    const held = this.#place(spot);
    this.#zoom = clamp(this.#zoom * factor, 1, MOST_ZOOM);
    this.#centre = { x: held.x - spot.x / this.#scale, y: held.y - spot.y / this.#scale };
    this.draw();
  }

  draw() {
    const canvas = this.#canvas, pen = canvas.getContext("2d");
    if (!this.#image || !canvas.clientWidth) return;
    [canvas.width, canvas.height] = [canvas.clientWidth * devicePixelRatio, canvas.clientHeight * devicePixelRatio];
    const scale = this.#scale, size = this.#size;
    for (const [axis, side] of [["x", canvas.clientWidth], ["y", canvas.clientHeight]]) {
      const half = Math.min(side / scale, size[axis]) / 2 - (size[axis] * scale > side + 1 ? OVERSHOOT_PX / scale : 0);
      this.#centre[axis] = clamp(this.#centre[axis], half, size[axis] - half);
    }
    pen.translate(canvas.width / 2, canvas.height / 2);
    pen.scale(scale * devicePixelRatio, scale * devicePixelRatio);
    pen.translate(-this.#centre.x, -this.#centre.y);
    pen.drawImage(this.#image, 0, 0, size.x, size.y);
    const circle = (x, y, radius) => (pen.beginPath(), pen.arc(x, y, radius, 0, 2 * Math.PI));
    const outline = (colour, width) => (Object.assign(pen, { strokeStyle: colour, lineWidth: width / scale }), pen.stroke());
    if (this.showsColours && this.#overlay) pen.drawImage(this.#overlay, 0, 0, size.x, size.y);
    for (const mark of [...(this.showsColours ? this.marks : []), ...this.#stroke]) {
      circle(mark.x_px + 0.5, mark.y_px + 0.5, mark.radius_px ?? MARK_PX / scale);
      pen.fillStyle = INKS[mark.role] + (mark.radius_px ? "30" : "");
      pen.fill();
      if (!mark.radius_px) outline("#fff", 2);
    }
    if (!this.#ring) return;
    circle(this.#ring.x, this.#ring.y, RING_PX / scale);
    outline("#000", 6);
    outline("#ffd400", 3);
  }

  get #scale() {
    return this.#zoom * Math.min(this.#canvas.clientWidth / this.#size.x, this.#canvas.clientHeight / this.#size.y);
  }

  // From the middle of the canvas, in the screen's pixels.
  #spot(event) {
    const box = this.#canvas.getBoundingClientRect();
    return { x: event.clientX - box.x - box.width / 2, y: event.clientY - box.y - box.height / 2 };
  }

  #place(spot) {
    return { x: this.#centre.x + spot.x / this.#scale, y: this.#centre.y + spot.y / this.#scale };
  }

  // Null beside the photo.
  #pixel(spot) {
    const { x, y } = this.#place(spot);
    return x >= 0 && y >= 0 && x < this.#size.x && y < this.#size.y ? { x_px: Math.floor(x), y_px: Math.floor(y) } : null;
  }

  #down(event) {
    if (!this.#image || event.button) return;
    this.#canvas.setPointerCapture(event.pointerId);
    this.#fingers.set(event.pointerId, this.#spot(event));
    // A second finger makes it a pinch, and what the first began is dropped.
    this.#gesture = this.#fingers.size > 1 ? "move" : this.brushRole ? "brush" : "tap";
    this.#stroke = [];
    if (this.#gesture === "brush") this.#paint(this.#spot(event));
  }

  #move(event) {
    const from = this.#fingers.get(event.pointerId), to = this.#spot(event);
    if (!from || !this.#gesture || (this.#gesture === "tap" && distance(from, to) < SLOP_PX)) return;
    this.#fingers.set(event.pointerId, to);
    if (this.#gesture === "brush") {
      const steps = Math.ceil(distance(from, to) / 2);
      for (let step = 1; step <= steps; step++) {
        this.#paint({ x: from.x + (to.x - from.x) * step / steps, y: from.y + (to.y - from.y) * step / steps });
      }
      return;
    }
    this.#gesture = "move";
    const other = [...this.#fingers].find(([id]) => id !== event.pointerId)?.[1];
    if (other) return this.#pinch(other, from, to);
    this.#centre = { x: this.#centre.x - (to.x - from.x) / this.#scale, y: this.#centre.y - (to.y - from.y) / this.#scale };
    this.draw();
  }

  // One finger of a pinch has moved. The ground between the two stays between them.
  #pinch(still, from, to) {
    const between = (spot) => ({ x: (still.x + spot.x) / 2, y: (still.y + spot.y) / 2 });
    this.#centre = this.#place({ x: between(from).x - between(to).x, y: between(from).y - between(to).y });
    this.zoomBy((distance(still, to) + 1) / (distance(still, from) + 1), between(to));
  }

  #up(event) {
    const spot = this.#fingers.get(event.pointerId), [gesture, stroke] = [this.#gesture, this.#stroke];
    if (!this.#fingers.delete(event.pointerId)) return;
    this.#stroke = [];
    if (event.type === "pointerup" && gesture === "brush" && stroke.length) this.onStroke(stroke);
    if (event.type === "pointerup" && gesture === "tap" && this.#pixel(spot)) {
      const place = this.#place(spot), isNear = (x, y, px) => distance(place, { x, y }) * this.#scale < px;
      if (this.#ring && isNear(this.#ring.x, this.#ring.y, RING_PX)) this.#ring = null;
      this.onTap(this.#pixel(spot), this.marks.find((mark) => !mark.radius_px && isNear(mark.x_px, mark.y_px, MARK_PX + 2)));
    }
    this.draw();
  }

  get hasRing() {
    return Boolean(this.#ring);
  }

  #paint(spot) {
    const pixel = this.#pixel(spot), last = this.#stroke.at(-1), radius_px = Math.ceil(BRUSH_PX / this.#scale);
    if (!pixel || (last && Math.hypot(pixel.x_px - last.x_px, pixel.y_px - last.y_px) < 0.7 * radius_px)) return;
    this.#stroke.push({ ...pixel, radius_px, role: this.brushRole });
    this.draw();
  }
}

const clamp = (value, least, most) => Math.min(most, Math.max(least, value));
const distance = (a, b) => Math.hypot(a.x - b.x, a.y - b.y);
