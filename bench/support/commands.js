'use strict'

// Whole commands, timed from start to exit.

const { spawnSync } = require('node:child_process')
const fs = require('node:fs')
const path = require('node:path')
const { CONTENDERS } = require('../contenders/index.js')
const { freshId, loadMix } = require('./mix.js')

const BIN = path.join(__dirname, '../../bin/squad-observe.js')
/** Without the machine's own settings: NODE_EXTRA_CA_CERTS alone can double the time that Node takes to start. */
const BARE_ENV = { PATH: process.env.PATH, HOME: process.env.HOME, SystemRoot: process.env.SystemRoot }
/** Preloaded to tell the process's peak memory. */
const TELL_PEAK = 'data:text/javascript,process.on("exit",()=>console.error(process.resourceUsage().maxRSS))'

/**
 * @param {string} command @param {string[]} args @param {NodeJS.ProcessEnv} [env] @param {string} [input]
 */
function timed(command, args, env = BARE_ENV, input = undefined) {
  const startedAt = performance.now()
  const { status, stdout, stderr, error } = spawnSync(command, args, {
    encoding: 'utf8',
    env,
    input,
    maxBuffer: 1 << 28,
  })
  if (status !== 0) throw new Error(`${command} failed: ${error?.message ?? stderr}`)
  return { seconds: (performance.now() - startedAt) / 1000, stdout, stderr }
}

/** `squad-observe summary --json` @param {string} log */
function summarizeByCommand(log) {
  const { seconds, stdout, stderr } = timed(process.execPath, [BIN, 'summary', '--json', log])
  if (stderr) throw new Error(stderr)
  return { seconds, totals: /** @type {import('squad-observe').Metrics} */ (JSON.parse(stdout).totals) }
}

/** The command's peak memory in MB, with Node's own and the mapped pages that it holds. @param {string} log */
function peakMegabytes(log) {
  return (
    (Number(timed(process.execPath, ['--import', TELL_PEAK, BIN, 'summary', '--json', log]).stderr) * 1024) /
    1e6
  )
}

/** Whether an outside program is there. If not, says how to get it. @param {string} command @param {string} how */
function isInstalled(command, how) {
  const isThere = spawnSync(command, ['--version']).status === 0
  if (!isThere) console.log(`\n${command} is not on the PATH, so it is left out. To compare with it: ${how}`)
  return isThere
}

/** A closed log of the mix under `full` capture. @param {string} dir @param {number} megabytes */
async function writeLog(dir, megabytes) {
  const mix = loadMix()
  const { file, record, close } = await CONTENDERS['ours, full'](dir)
  const mixBytes = mix.reduce((sum, entry) => sum + Buffer.byteLength(JSON.stringify(entry)), 0)
  for (let index = 0; index < (megabytes * 1e6 * mix.length) / mixBytes; index++) {
    const { agent, session, event } = mix[index % mix.length]
    event.id = freshId(index)
    record(agent, session, event)
  }
  await close()
  // Written out now, so that the disk's work falls in nobody's time.
  const handle = fs.openSync(file, 'r+')
  fs.fsyncSync(handle)
  fs.closeSync(handle)
  return file
}

module.exports = { BIN, isInstalled, peakMegabytes, summarizeByCommand, timed, writeLog }
