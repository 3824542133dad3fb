'use strict'

// One session of the Copilot CLI, in which a recorded team's work is done over and over.

const fs = require('node:fs')
const path = require('node:path')
const { fixtureLines, freshId } = require('./mix.js')

const CUMULATIVE = /"(count|\w+Tokens|totalNanoAiu|totalApiDurationMs)":(\d+)/g

const [START, ...WORK] = fixtureLines('copilot-logs/cli-team').map((line) => JSON.parse(line))
const SHUTDOWN = WORK.pop()

class CliSession {
  #file
  #events = 0
  #isBilled

  /** @param {string} file @param {{ isBilled?: boolean }} [options] without credits, calls get list prices */
  constructor(file, { isBilled = true } = {}) {
    this.#isBilled = isBilled
    this.#file = file
    fs.mkdirSync(path.dirname(file), { recursive: true })
    fs.writeFileSync(file, `${JSON.stringify(START)}\n`)
  }

  /** Adds the next events of the work. @param {number} count */
  grow(count) {
    const lines = Array.from({ length: count }, () => {
      const round = Math.floor(this.#events / WORK.length)
      return this.#fresh(WORK[this.#events % WORK.length]).replaceAll('chatcmpl-', `chatcmpl-${round}-`)
    })
    const text = lines.join('')
    fs.appendFileSync(this.#file, this.#isBilled ? text : text.replaceAll('"copilotUsage"', '"unused"'))
  }

  /** Adds whole rounds of the work. @param {number} megabytes */
  growTo(megabytes) {
    while (fs.statSync(this.#file).size < megabytes * 1e6) this.grow(WORK.length)
    return this
  }

  shutDown() {
    const rounds = this.#events / WORK.length
    const line = this.#fresh(SHUTDOWN).replace(CUMULATIVE, (_, key, sum) => `"${key}":${sum * rounds}`)
    fs.appendFileSync(this.#file, line)
  }

  /** @param {object} event */
  #fresh(event) {
    const timestamp = new Date(Date.parse(START.timestamp) + ++this.#events * 100).toISOString()
    return `${JSON.stringify({ ...event, id: freshId(this.#events), timestamp })}\n`
  }
}

module.exports = { CliSession }
