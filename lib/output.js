'use strict'

// The command's standard output and error, and what it does to a terminal: progress, frames, full screen and the title.

const { Terminal, isInteractive } = require('./terminal.js')

const { stderr, stdout } = process
const CLEAR_LINE = '\r\x1b[K'
const SAVE_TITLE = '\x1b[22;2t'
const RESTORE_TITLE = '\x1b[23;2t'
/** How much of standard error is kept while the full screen hides it. */
const MAX_HIDDEN_NOTES = 100

class Output {
  #stop
  #press
  /** It goes past `Terminal`, which would erase its frame first. @type {(text: string) => void} */
  #write = stdout.write.bind(stdout)
  #showsProgress = false
  #hasTitle = false
  /** Paints the frames, from the first on. @type {InstanceType<typeof Terminal> | undefined} */
  #terminal
  /** @type {InstanceType<typeof import('./full-screen.js').FullScreen> | undefined} */
  #fullScreen
  /** What is shown when the full screen ends: its notes, and then its last table. @type {string[]} */
  #hiddenNotes = []
  /** @type {string | undefined} */
  #lastFrame

  /**
   * @param {(reason: NodeJS.ErrnoException | 'SIGINT') => void} stop Called when standard output fails, and for Ctrl-C.
   * @param {(key: string) => void} press Takes the keys of the full screen.
   */
  constructor(stop, press) {
    this.#stop = stop
    this.#press = press
    stdout.on('error', stop)
    // A broken standard error must not stop the result from reaching standard output.
    stderr.on('error', () => {})
  }

  /** @param {import('./work.js').Item} item */
  async show([kind, text]) {
    if (kind === 'progress') return this.#progress(text)
    this.#clearProgress()
    switch (kind) {
      case 'frame':
        return this.#paint(text)
      case 'screen':
        this.#fullScreen ??= this.#enter()
        return this.#write(text)
      case 'last':
        return void (this.#lastFrame = text)
      case 'leave':
        return this.#leave()
      case 'bell':
        return this.#write(text)
      case 'title':
        this.#write(`${this.#hasTitle ? '' : SAVE_TITLE}\x1b]2;${text}\x07`)
        return void (this.#hasTitle = true)
      default:
        return this.#print(kind === 'stderr' ? stderr : stdout, text)
    }
  }

  redraw() {
    if (this.#fullScreen) this.#press('redraw')
  }

  restore() {
    this.#clearProgress()
    this.#leave()
    this.#terminal?.close()
    // A terminal that keeps no earlier title is left with an empty one.
    if (this.#hasTitle) this.#write(`\x1b]2;\x07${RESTORE_TITLE}`)
    this.#hasTitle = false
  }

  /** @param {NodeJS.WriteStream} stream @param {string} text */
  async #print(stream, text) {
    if (this.#fullScreen && stream.isTTY) {
      this.#hiddenNotes = [...this.#hiddenNotes, text].slice(-MAX_HIDDEN_NOTES)
      return
    }
    // Waiting for the write is what lets a slow pipe hold the work back.
    const error = await new Promise((resolve) => stream.write(text, resolve))
    if (error && stream === stdout) this.#stop(error)
  }

  /** @param {string} frame */
  #paint(frame) {
    this.#terminal ??= new Terminal(stdout)
    this.#terminal.paint(JSON.parse(frame))
  }

  #enter() {
    const { FullScreen } = require('./full-screen.js')
    return new FullScreen(this.#write, this.#press, () => this.#stop('SIGINT'))
  }

  #leave() {
    if (!this.#fullScreen) return
    this.#fullScreen.close()
    this.#fullScreen = undefined
    stderr.write(this.#hiddenNotes.splice(0).join(''))
    if (this.#lastFrame) this.#paint(this.#lastFrame)
  }

  /** @param {string} text */
  #progress(text) {
    if (!isInteractive(stderr) || this.#fullScreen) return
    stderr.write(CLEAR_LINE + text.slice(0, (stderr.columns || 80) - 1))
    this.#showsProgress = true
  }

  #clearProgress() {
    if (this.#showsProgress) stderr.write(CLEAR_LINE)
    this.#showsProgress = false
  }
}

module.exports = { Output }
