// One player's video. Its sprite sheet stays as text in the page until the game is picked.

class Screen {
  constructor(player) {
    this.canvas = byId(`frame-${player}`);
    this.note = byId(`frame-note-${player}`);
    this.canvas.width = this.canvas.height = DATA.sheet.frame;
  }

  load(video) {
    this.video = video;
    this.sheet = new Image();
    this.sheet.onload = () => this.show(this.second);
    if (video) this.sheet.src = `data:image/jpeg;base64,${byId(video.id).textContent}`;
  }

  show(second) {
    const { columns, frame } = DATA.sheet;
    const context = this.canvas.getContext("2d");
    this.second = second;
    context.clearRect(0, 0, frame, frame);
    if (!this.video || second >= this.video.steps) {
      this.note.textContent = this.video ? "The video has ended" : "No video";
      return;
    }
    const at = this.video.seconds.findLastIndex((kept) => kept <= second);
    this.note.textContent = this.video.seconds[at] === second ? "" : `Frame of ${clock(this.video.seconds[at])}`;
    if (this.sheet.complete) {
      const [x, y] = [(at % columns) * frame, Math.floor(at / columns) * frame];
      context.drawImage(this.sheet, x, y, frame, frame, 0, 0, frame, frame);
    }
  }
}
