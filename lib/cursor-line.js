'use strict'

// Follows what others write to a terminal, to know whether they have left a line unfinished.

const { stripVTControlCharacters } = require('node:util')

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
    const start = tail.lastIndexOf('\n') + 1
    if (start > 0) this.isEmpty = true
    const restart = Math.max(start, tail.lastIndexOf('\r') + 1)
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

/** @param {unknown} chunk */
function tailOf(chunk) {
  if (typeof chunk === 'string') return chunk.slice(-MAX_TAIL)
  return chunk instanceof Uint8Array ? Buffer.from(chunk.subarray(-MAX_TAIL)).toString() : ''
}

module.exports = { CursorLine }
