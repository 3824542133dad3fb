'use strict'

// A large log of the Copilot CLI's, against ccusage.

const fs = require('node:fs')
const path = require('node:path')
const { isInstalled, summarizeByCommand, timed } = require('../support/commands.js')
const { fixtureLines, freshId } = require('../support/mix.js')
const { inScratch, inTurns, printTable, printVerdict } = require('../support/turns.js')

const MEGABYTES = 200
const CUMULATIVE = /"(count|\w+Tokens|totalNanoAiu|totalApiDurationMs)":(\d+)/g

/** One session in which a recorded team's work is done over and over. @param {string} file */
function writeSession(file) {
  const [start, ...work] = fixtureLines('copilot-logs/cli-team').map((line) => JSON.parse(line))
  const shutdown = work.pop()
  const rounds = Math.ceil((MEGABYTES * 1e6) / JSON.stringify(work).length)
  fs.mkdirSync(path.dirname(file), { recursive: true })
  fs.writeFileSync(file, `${JSON.stringify(start)}\n`)
  let count = 0
  /** @param {object} event */
  const fresh = (event) => {
    const timestamp = new Date(Date.parse(start.timestamp) + ++count * 100).toISOString()
    return `${JSON.stringify({ ...event, id: freshId(count), timestamp })}\n`
  }
  for (let round = 0; round < rounds; round++) {
    fs.appendFileSync(file, work.map(fresh).join('').replaceAll('chatcmpl-', `chatcmpl-${round}-`))
  }
  fs.appendFileSync(
    file,
    fresh(shutdown).replace(CUMULATIVE, (_, key, sum) => `"${key}":${sum * rounds}`),
  )
}

/** @param {string} home */
async function compareIn(home) {
  const log = path.join(home, '.copilot', 'session-state', 'bench', 'events.jsonl')
  writeSession(log)
  const { outputTokens } = summarizeByCommand(log).totals
  /** @type {Record<string, () => { seconds: number }>} */
  const contenders = { ours: () => ({ seconds: summarizeByCommand(log).seconds }) }
  if (isInstalled('ccusage', 'npm install -g ccusage@20')) {
    contenders.ccusage = () => {
      const env = { PATH: process.env.PATH, HOME: home, COPILOT_HOME: path.join(home, '.copilot') }
      const { seconds, stdout } = timed('ccusage', ['copilot', 'session', '--offline', '--json'], env)
      if (JSON.parse(stdout).totals?.outputTokens !== outputTokens) throw new Error(`ccusage gave ${stdout}`)
      return { seconds }
    }
  }
  const figures = await inTurns(5, contenders)
  printTable(`A ${Math.round(fs.statSync(log).size / 1e6)} MB events.jsonl, as whole commands`, figures, {
    seconds: 'seconds',
  })
  if (figures.ccusage) {
    printVerdict('faster than ccusage', figures.ccusage.seconds.median / figures.ours.seconds.median, 'x', {
      atLeast: 1,
    })
  }
}

module.exports = { compare: () => inScratch(compareIn) }
