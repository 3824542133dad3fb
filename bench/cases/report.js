'use strict'

// A report on a month of each runtime's own sessions, against ccusage.

const fs = require('node:fs')
const path = require('node:path')
const { BIN, isInstalled, timed } = require('../support/commands.js')
const { writeClaudeMonth, writeCopilotMonth } = require('../support/month.js')
const { inScratch, inTurns, printTable, printVerdict } = require('../support/turns.js')

const SESSIONS = 2000
const RUNTIMES = { copilot: writeCopilotMonth, claude: writeClaudeMonth }

/** @param {string} folder */
function megabytesIn(folder) {
  const names = fs.readdirSync(folder, { recursive: true, encoding: 'utf8' })
  return Math.round(names.reduce((sum, name) => sum + fs.statSync(path.join(folder, name)).size, 0) / 1e6)
}

/** @param {string} home @param {keyof typeof RUNTIMES} runtime */
async function compareIn(home, runtime) {
  const [folder, cache] = [path.join(home, `.${runtime}`), path.join(home, 'cache')]
  RUNTIMES[runtime](folder, SESSIONS)
  const env = { PATH: process.env.PATH, HOME: home, XDG_CACHE_HOME: cache, LOCALAPPDATA: cache }
  const command = [BIN, 'report', `--${runtime}`, '--all', '--json', '--dir', path.join(home, 'logs')]
  const first = timed(process.execPath, command, env).stdout
  const ours = () => {
    const { seconds, stdout, stderr } = timed(process.execPath, command, env)
    if (stderr || stdout !== first) throw new Error(`The report has changed: ${stderr}`)
    return { seconds }
  }
  /** @type {Record<string, () => { seconds: number }>} */
  const contenders = {
    ours() {
      fs.rmSync(cache, { recursive: true, force: true })
      return ours()
    },
    'ours, again': ours,
  }
  const { total } = JSON.parse(first)
  if (isInstalled('ccusage', 'npm install -g ccusage@20')) {
    contenders.ccusage = () => {
      const { seconds, stdout } = timed('ccusage', [runtime, 'daily', '--offline', '--json'], env)
      // Of Claude's usage, it lacks what only a transcript's totals hold. No cache write is among that.
      const { outputTokens, cacheCreationTokens } = JSON.parse(stdout).totals
      const agrees =
        runtime === 'claude'
          ? cacheCreationTokens === total.cacheWriteTokens
          : outputTokens === total.outputTokens
      if (!agrees) throw new Error(`ccusage gave ${stdout.slice(-300)}`)
      return { seconds }
    }
  }
  const figures = await inTurns(7, contenders)
  const title = `report --${runtime} --all on ${SESSIONS.toLocaleString('en-US')} sessions`
  printTable(`${title} (${megabytesIn(folder)} MB), as whole commands`, figures, { seconds: 'seconds' })
  if (!figures.ccusage) return
  const against = (/** @type {string} */ name) =>
    figures.ccusage.seconds.median / figures[name].seconds.median
  printVerdict('faster than ccusage', against('ours'), 'x', { atLeast: 1 })
  printVerdict('with nothing changed', against('ours, again'), 'x', { atLeast: 2 })
}

async function compare() {
  await inScratch((home) => compareIn(home, 'copilot'))
  await inScratch((home) => compareIn(home, 'claude'))
}

module.exports = { compare }
