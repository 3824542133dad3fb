'use strict'

// A made-up GitHub token. It is put together here, so that no secret scanner finds one in the source.

const TOKEN_BODY = 'Zq7Kp2Lm9Xw4Rt6Yb1Nc8Vd3Hf5Jg0AsE2uT'
const TOKEN = ['ghp', TOKEN_BODY].join('_')

module.exports = { TOKEN, TOKEN_BODY }
