'use strict'

// Paints frames on a stream, and shares a terminal with whatever else the process writes there.
//
// Between two writes the terminal is always in its usual state: cursor shown, colour off, wrapping on.
// So nothing needs restoring, however the process ends.

const { clearTimeout, setTimeout } = require('node:timers')
const { CursorLine } = require('./cursor-line.js')

const ERASE_BELOW = '\x1b[J'
const ERASE_LINE = '\x1b[2K'
/** Erases from the second column on, since tmux copies the screen into its history when erased from the top left. */
const ERASE_REST = `${ERASE_LINE}\x1b[C${ERASE_BELOW}\x1b[D`
// A line that the terminal thinks wider than we do is then clipped, and can't push the frame down.
const WRAP_OFF = '\x1b[?7l'
const WRAP_ON = '\x1b[?7h'
const SAVE_CURSOR = '\x1b7'
const RESTORE_CURSOR = '\x1b8'
const NEXT_LINE = '\x1b[E'
/** Down a row in the same column, scrolling if need be. */
const INDEX = '\x1bD'

/** A frame that was erased to make way for other output is redrawn at once, but at most this often. */
const RESTORE_INTERVAL_MS = 50
const MAX_BACKLOG_BYTES = 1 << 20

/** @typedef {{ lines: string[], widths: number[], stays: boolean }} Frame */
/** @typedef {{ size: { columns: number, rows: number } | null, color: boolean }} Surface */
/** @typedef {NonNullable<import('../index.js').DisplayOptions['stream']>} Given */
/** @typedef {Given & Partial<Omit<import('node:tty').WriteStream, 'write'>>} Stream */

class Terminal {
  #stream
  #write
  #isInteractive
  #cursorLine = new CursorLine()
  /** The frame that belongs on the screen. @type {Frame | undefined} */
  #frame
  /**
   * The frame that is on the screen. `isParked` means that the cursor is above it, in someone's unfinished line.
   * @type {{ lines: string[], widths: number[], isParked: boolean } | undefined}
   */
  #shown
  #restoredAt = -Infinity
  /** @type {NodeJS.Timeout | undefined} */
  #timer
  /** @type {(() => void)[]} */
  #undo = []
  #isClosed = false
  /** Guards against re-entry: the stream's `write` may itself write to another stream that we intercept. */
  #isSending = false

  /**
   * @param {Stream} stream
   * @param {() => void} [onResize] should lead to a new frame
   */
  constructor(stream, onResize) {
    this.#stream = stream
    this.#write = stream.write.bind(stream)
    this.#isInteractive = isInteractive(stream)
    if (!this.#isInteractive) return
    for (const shared of sharing(stream)) this.#intercept(shared)
    const resized = () => {
      this.#frame = undefined
      onResize?.()
    }
    stream.on?.('resize', resized)
    this.#undo.push(() => stream.off?.('resize', resized))
  }

  /** What to render for. @returns {Surface} */
  get surface() {
    // One row is left for the cursor.
    const size = { columns: this.#columns, rows: Math.max(1, extent(this.#stream.rows, 24) - 1) }
    return { size: this.#isInteractive ? size : null, color: hasColor(this.#stream) }
  }

  /** Whether the stream has broken, or `close` was called. */
  get isClosed() {
    return this.#isClosed
  }

  /** Whether its reader is so far behind that frames should be skipped. */
  get isBehind() {
    return (this.#stream.writableLength ?? 0) > MAX_BACKLOG_BYTES
  }

  get #columns() {
    return extent(this.#stream.columns, 80)
  }

  /** Shows a frame in place of the last one, unless that one `stays`. @param {Frame} frame */
  paint(frame) {
    if (!this.#isInteractive) return this.#send(frame.lines.map((line) => `${line}\n`).join(''))
    if (frame.stays) {
      const start = this.#cursorLine.isEmpty ? this.#toTop() : `${this.#erase()}\n`
      this.#frame = this.#shown = undefined
      this.#cursorLine.follow('\n')
      return this.#send(start + block(frame))
    }
    this.#frame = frame
    if (this.#shown?.lines.join('\n') !== frame.lines.join('\n')) this.#draw(frame)
  }

  /** Leaves the latest frame on the screen with the cursor below it, and lets go of the streams. */
  close() {
    if (this.#frame && this.#shown?.isParked !== false) this.paint({ ...this.#frame, stays: true })
    this.#stop()
  }

  #stop() {
    this.#isClosed = true
    clearTimeout(this.#timer)
    for (const undo of this.#undo.splice(0)) undo()
  }

  /** @param {Frame} frame */
  #draw(frame) {
    const height = frame.lines.length
    // A frame made for a wider window is clipped.
    const widths = frame.widths.map((width) => Math.min(width, this.#columns))
    if (this.#cursorLine.isEmpty) {
      this.#send(this.#toTop() + block(frame))
      this.#shown = { lines: frame.lines, widths, isParked: false }
    } else if (height > 0 && !this.#cursorLine.mayBeAtEdge(this.#columns)) {
      // Room is made first, since scrolling would spoil the saved position.
      const makeRoom = `${INDEX.repeat(height)}\x1b[${height}A`
      const lines = frame.lines.map((line) => NEXT_LINE + line).join('')
      this.#send(this.#erase() + makeRoom + SAVE_CURSOR + WRAP_OFF + lines + WRAP_ON + RESTORE_CURSOR)
      this.#shown = { lines: frame.lines, widths, isParked: true }
    }
  }

  /** Moves the cursor from below the frame to its first line, allowing for lines that a narrowed window wrapped. */
  #toTop() {
    const widths = this.#shown?.widths ?? []
    const rows = widths.reduce((sum, width) => sum + Math.max(1, Math.ceil(width / this.#columns)), 0)
    return rows > 0 ? `\x1b[${rows}F` : ''
  }

  /** Takes the frame away, and leaves the cursor where other output left it. */
  #erase() {
    if (!this.#shown) return ''
    return this.#shown.isParked
      ? SAVE_CURSOR + NEXT_LINE + ERASE_BELOW + RESTORE_CURSOR
      : this.#toTop() + ERASE_REST
  }

  /** @param {Stream} stream */
  #intercept(stream) {
    const { write } = stream
    const own = Object.getOwnPropertyDescriptor(stream, 'write')
    /** @param {[any, ...any[]]} args */
    const patched = (...args) => {
      if (!this.#isClosed) this.#eraseForWrite(args[0])
      return Reflect.apply(write, stream, args)
    }
    if (!Reflect.set(stream, 'write', patched)) return
    this.#undo.push(() => {
      // If someone has patched `write` after us, our patch has to stay. Once closed, it only passes calls on.
      if (stream.write !== patched) return
      if (own) Object.defineProperty(stream, 'write', own)
      else Reflect.deleteProperty(stream, 'write')
    })
  }

  /** @param {unknown} chunk what is about to be written */
  #eraseForWrite(chunk) {
    if (this.#isSending) return
    this.#send(this.#erase())
    this.#shown = undefined
    this.#cursorLine.follow(chunk)
    const restore = () => {
      this.#timer = undefined
      this.#restoredAt = performance.now()
      if (this.#frame && !this.#shown) this.#draw(this.#frame)
    }
    this.#timer ??= setTimeout(
      restore,
      Math.max(0, this.#restoredAt + RESTORE_INTERVAL_MS - performance.now()),
    ).unref()
  }

  /** @param {string} text */
  #send(text) {
    const stream = this.#stream
    if (stream.destroyed || stream.writableEnded) this.#stop()
    if (text === '' || this.#isClosed) return
    this.#isSending = true
    try {
      this.#write(text, (error) => {
        if (!error) return
        // The stream is about to emit this error, which would crash the process if nothing listened for it.
        if (stream.listenerCount?.('error') === 0) stream.once?.('error', () => {})
        this.#stop()
      })
    } catch {
      this.#stop()
    } finally {
      this.#isSending = false
    }
  }
}

/** Overwrites line by line, which doesn't flicker as erasing first would. @param {Frame} frame */
function block({ lines }) {
  return WRAP_OFF + lines.map((line) => `${ERASE_LINE}${line}\r\n`).join('') + WRAP_ON + ERASE_REST
}

/** The streams that reach the same screen. @param {Stream} stream @returns {Stream[]} */
function sharing(stream) {
  /** @type {Stream[]} */
  const standard = [process.stdout, process.stderr]
  const mayBeOurs = standard.includes(stream) || stream instanceof require('node:tty').WriteStream
  return [...new Set([stream, ...standard.filter((other) => mayBeOurs && other.isTTY)])]
}

/** @param {Stream} stream */
function isInteractive(stream) {
  return stream.isTTY === true && process.env.TERM !== 'dumb'
}

/** @param {Stream} stream */
function hasColor(stream) {
  const { NO_COLOR, FORCE_COLOR } = process.env
  if (NO_COLOR) return false
  return FORCE_COLOR === undefined ? isInteractive(stream) : !['0', 'false'].includes(FORCE_COLOR)
}

/** Some terminals give their size as 0. @param {unknown} value @param {number} fallback */
function extent(value, fallback) {
  return Number.isSafeInteger(value) && Number(value) > 0 ? Number(value) : fallback
}

module.exports = { Terminal, hasColor, isInteractive }
