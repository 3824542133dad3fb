'use strict'

// Ways for a test's host to be kept from writing its log.

const { execFileSync } = require('node:child_process')
const fs = require('node:fs')
const { createObserver } = require('squad-observe')

const NOBODY = 65534

/** Lets no file of the process grow beyond `bytes`, which may be `unlimited`. */
function limitFileSize(bytes, pid = process.pid) {
  execFileSync('prlimit', [`--pid=${pid}`, `--fsize=${bytes}:`])
}

/** Nothing is read-only for root. So root gives `dir` to another user, and this process goes on as that user. */
async function dropRoot(dir) {
  // That user may not be allowed to read the binary.
  await createObserver({ dir: 'load-the-binary' }).close()
  if (process.getuid() !== 0) return
  fs.chownSync(dir, NOBODY, NOBODY)
  process.chdir(dir)
  process.setuid(NOBODY)
}

module.exports = { dropRoot, limitFileSize }
