'use strict'

// Lends the whole terminal to the binary's full-screen view, passes the keys on, and gives the terminal back.

const { emitKeypressEvents } = require('node:readline')

const { stdin } = process
/** The alternate screen, without a cursor and without wrapping. */
const ENTER = '\x1b[?1049h\x1b[?25l\x1b[?7l'
const LEAVE = '\x1b[0m\x1b[?7h\x1b[?25h\x1b[?1049l'
/** An Escape that nothing follows within this time is the key itself. Node's default of 500 ms feels stuck. */
const ESCAPE_MS = 40

class FullScreen {
  #write
  #press
  #interrupt

  /**
   * @param {(text: string) => void} write
   * @param {(key: string) => void} press Takes a key's name, or its character.
   * @param {() => void} interrupt Called for Ctrl-C, which is no signal in raw mode.
   */
  constructor(write, press, interrupt) {
    this.#write = write
    this.#press = press
    this.#interrupt = interrupt
    emitKeypressEvents(stdin, /** @type {any} */ ({ escapeCodeTimeout: ESCAPE_MS }))
    // A terminal that has been closed fails each read and each change of mode.
    stdin.on('error', () => {}).on('keypress', this.#onKey)
    process.on('exit', this.close)
    this.#enter()
  }

  close = () => {
    process.off('exit', this.close)
    stdin.off('keypress', this.#onKey)
    this.#leave()
  }

  #enter() {
    stdin.setRawMode(true).resume()
    this.#write(ENTER)
    process.on('SIGTSTP', this.#onStop)
  }

  #leave() {
    process.off('SIGTSTP', this.#onStop)
    this.#write(LEAVE)
    stdin.setRawMode(false).pause()
  }

  /** @type {(text: string | undefined, key: import('node:readline').Key) => void} */
  #onKey = (text, { name = '', ctrl, meta, shift }) => {
    if (ctrl) return this.#onControl(name)
    // Escape and a key right after it look like that key with Alt.
    if (meta && name !== 'escape') this.#press('escape')
    if (name === 'tab' && shift) this.#press('shift-tab')
    else this.#press(text && /^[!-~]$/.test(text) ? text : name)
  }

  /** @param {string} letter */
  #onControl(letter) {
    if (letter === 'c') return this.#interrupt()
    // The whole job stops, as for a real Ctrl-Z.
    if (letter === 'z' && process.platform !== 'win32') this.#suspend(0)
    if (letter === 'l') this.#press('redraw')
  }

  #onStop = () => this.#suspend(process.pid)

  /** @param {number} pid */
  #suspend(pid) {
    this.#leave()
    // This returns when the shell lets the job go on.
    process.kill(pid, 'SIGTSTP')
    this.#enter()
    this.#press('redraw')
  }
}

module.exports = { FullScreen }
