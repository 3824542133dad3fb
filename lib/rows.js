'use strict'

// Unpacks snapshots and summaries. The rows of a large one are fetched when they are first read, and those that have
// not changed are taken from the list that was read before: see src/engine/parcel.rs.

const { setTimeout } = require('node:timers')

/** A list is kept this long for the next snapshot's sake. After that, nobody seems to be following it. */
const KEPT_MS = 10_000
const INSPECT = Symbol.for('nodejs.util.inspect.custom')

/** @typedef {import('./binding.js').Rows} Rows */

class RowList {
  #name
  /** @type {{ rows: Rows, list: object[] } | undefined} */
  #earlier
  /** @type {NodeJS.Timeout | undefined} */
  #timer

  /** @param {'agents' | 'sessions'} name */
  constructor(name) {
    this.#name = /** @type {import('./binding.js').RowList} */ (name)
  }

  /** @param {object} snapshot @param {Rows} rows */
  addTo(snapshot, rows) {
    /** @type {object[] | undefined} */
    let list
    Object.defineProperty(snapshot, this.#name, {
      get: () => (list ??= this.#fetch(rows)),
      set(given) {
        list = given
      },
    })
  }

  /** @param {Rows} rows */
  #fetch(rows) {
    const earlier = this.#earlier
    const list = Array.from(
      rows.placesIn(this.#name, earlier?.rows),
      (place, index) => earlier?.list[place] ?? JSON.parse(rows.row(this.#name, index)),
    )
    // The caller may well sort its list.
    this.#earlier = { rows, list: [...list] }
    this.#timer = this.#timer?.refresh() ?? setTimeout(() => (this.#earlier = undefined), KEPT_MS).unref()
    return list
  }
}

class Unpacker {
  #lists = [new RowList('agents'), new RowList('sessions')]

  /** @param {import('./binding.js').Sent} sent @returns {any} */
  unpack({ json, rows }) {
    const snapshot = JSON.parse(json)
    if (!rows) return snapshot
    for (const list of this.#lists) list.addTo(snapshot, rows)
    // console.log() would show the getters and not the rows.
    return Object.defineProperty(snapshot, INSPECT, { value: () => ({ ...snapshot }) })
  }
}

module.exports = { Unpacker }
