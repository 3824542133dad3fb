'use strict'

// A large log of the Copilot CLI's, against ccusage.

const fs = require('node:fs')
const path = require('node:path')
const { isInstalled, summarizeByCommand, timed } = require('../support/commands.js')
const { CliSession } = require('../support/session.js')
const { inScratch, inTurns, printTable, printVerdict } = require('../support/turns.js')

const MEGABYTES = 200

/** @param {string} home */
async function compareIn(home) {
  const log = path.join(home, '.copilot', 'session-state', 'bench', 'events.jsonl')
  new CliSession(log).growTo(MEGABYTES).shutDown()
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
