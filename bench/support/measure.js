'use strict'

// What a contender's process measures of itself.

const fs = require('node:fs')

/** CPU time of the JS thread in ms. Where the system doesn't tell, the time that the loop was not idle. */
function threadMs() {
  const { threadCpuUsage } = /** @type {{ threadCpuUsage?: () => NodeJS.CpuUsage }} */ (process)
  if (threadCpuUsage) {
    const { user, system } = threadCpuUsage()
    return (user + system) / 1000
  }
  if (process.platform !== 'linux') return performance.eventLoopUtilization().active
  return Number.parseInt(fs.readFileSync('/proc/thread-self/schedstat', 'utf8')) / 1e6
}

/** CPU time of all threads. @param {() => Promise<unknown>} work */
async function cpuMsOf(work) {
  const before = process.cpuUsage()
  await work()
  const { user, system } = process.cpuUsage(before)
  return (user + system) / 1000
}

/**
 * Fails unless the file has a line for each of `count` events. Returns its size.
 * @param {string} file @param {number} count
 */
async function checkLines(file, count) {
  let lines = 0
  for await (const chunk of fs.createReadStream(file, { highWaterMark: 4 << 20 })) {
    for (let at = chunk.indexOf(10); at >= 0; at = chunk.indexOf(10, at + 1)) lines++
  }
  // Our log also has a few records of the observer's own.
  if (lines < count || lines > count + 50) throw new Error(`${file} has ${lines} lines for ${count} events`)
  return fs.statSync(file).size
}

/**
 * A case's file is its own child process: there it measures the job that it was given, and prints the result.
 * @param {(job: any) => Promise<object>} measure
 */
function serve(measure) {
  // pino's worker doesn't keep the process alive by itself.
  const alive = setTimeout(() => {}, 3_600_000)
  void measure(JSON.parse(process.argv[2]))
    .then((result) => console.log(JSON.stringify(result)))
    .finally(() => clearTimeout(alive))
}

module.exports = { checkLines, cpuMsOf, serve, threadMs }
