'use strict'

// Follows what others write to a terminal, to know whether they have left a line unfinished.

const { stripVTControlCharacters } = require('node:util')

/** A new line, and the ways in which a progress line is wiped. */
const FRESH_STARTS = ['\n', '\r\x1b[K', '\r\x1b[2K', '\x1b[2K\r']
const NARROW = /[ -~\u00ae-\u02ff\u0370-\u0482\u2010-\u2027\u2500-\u259f\u2800-\u28ff]/
const WIDE = /[\u3000-\u3029\u3041-\u3096\u30a0-\u30ff\u4e00-\u9fff\uac00-\ud7a3\uff01-\uff60]/
/** Only the end of a large write is looked at. */
const MAX_TAIL = 4096

class CursorLine {
  isEmpty = true
  /** Lower and upper bounds of the columns written since the line began. Some characters' widths are uncertain. */
  #least = 0
  #most = 0
  #hasWide = false

  /** @param {unknown} chunk */
  follow(chunk) {
    const tail = tailOf(chunk)
    const start = Math.max(...FRESH_STARTS.map((mark) => after(tail, mark)))
    if (start > 0) this.isEmpty = true
    const restart = Math.max(start, after(tail, '\r'))
    if (restart > 0) [this.#least, this.#most, this.#hasWide] = [0, 0, false]
    else if (tail.length >= MAX_TAIL) this.#most = Infinity

    if (/[^\r]/.test(stripVTControlCharacters(tail.slice(start)))) this.isEmpty = false
    for (const character of stripVTControlCharacters(tail.slice(restart))) {
      const [least, most] = columnsOf(character)
      this.#least += least
      this.#most += most
      this.#hasWide ||= most > 1
    }
  }

  /**
   * Whether the text may exactly fill its row. Moving the cursor away and back would then make the next character
   * overwrite the last one instead of wrapping.
   * @param {number} columns
   */
  mayBeAtEdge(columns) {
    // A wide character that doesn't fit a row's last column leaves it empty.
    const most = this.#most + (this.#hasWide ? Math.floor(this.#most / columns) : 0)
    return Math.floor(most / columns) >= Math.max(1, Math.ceil(this.#least / columns))
  }
}

/** A character's least and greatest width. Only the commonest are known exactly. @param {string} character */
function columnsOf(character) {
  if (NARROW.test(character)) return /** @type {const} */ ([1, 1])
  if (WIDE.test(character)) return /** @type {const} */ ([2, 2])
  return /** @type {const} */ ([0, character === '\t' ? 8 : 2])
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
