'use strict'

// Follows what others write to a terminal, to know whether they have left a line unfinished.

const { stripVTControlCharacters } = require('node:util')

/** A new line, and the ways in which a progress line is wiped. */
const FRESH_STARTS = ['\n', '\r\x1b[K', '\r\x1b[2K', '\x1b[2K\r']
const TAB_COLUMNS = 8
/** Only the end of a large write is looked at. */
const MAX_TAIL = 4096

class CursorLine {
  isEmpty = true
  /** The columns written since the line began, at least and at most. */
  #least = 0
  #most = 0

  /** @param {unknown} chunk */
  follow(chunk) {
    const tail = tailOf(chunk)
    const start = Math.max(...FRESH_STARTS.map((mark) => after(tail, mark)))
    if (start > 0) this.isEmpty = true
    const restart = Math.max(start, after(tail, '\r'))
    if (restart > 0) this.#least = this.#most = 0
    else if (tail.length >= MAX_TAIL) this.#most = Infinity

    if (/[^\r]/.test(stripVTControlCharacters(tail.slice(start)))) this.isEmpty = false
    for (const character of stripVTControlCharacters(tail.slice(restart))) {
      const isPlain = character >= ' ' && character <= '~'
      this.#least += isPlain ? 1 : 0
      this.#most += isPlain ? 1 : character === '\t' ? TAB_COLUMNS : 2
    }
  }

  /**
   * Past the last column the cursor can't be moved and put back: the next character would overwrite one.
   * @param {number} columns
   */
  mayBeAtEdge(columns) {
    return Math.floor(this.#most / columns) >= Math.max(1, Math.ceil(this.#least / columns))
  }
}

/** Where the last `mark` ends, or 0. @param {string} text @param {string} mark */
function after(text, mark) {
  const index = text.lastIndexOf(mark)
  return index < 0 ? 0 : index + mark.length
}

/** @param {unknown} chunk */
function tailOf(chunk) {
  if (typeof chunk === 'string') return chunk.slice(-MAX_TAIL)
  return chunk instanceof Uint8Array ? Buffer.from(chunk.subarray(-MAX_TAIL)).toString() : ''
}

module.exports = { CursorLine }
