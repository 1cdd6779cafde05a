-- For wrk: sends kubectl's headers, and checks every response. Its argument is the body's size.

wrk.headers["User-Agent"] = "kubectl/v1.34.3 (linux/amd64) kubernetes/df11db1"
wrk.headers["Accept"] = "application/json, */*"
wrk.headers["Accept-Encoding"] = "gzip"
wrk.headers["Kubectl-Command"] = "kubectl get"
wrk.headers["Kubectl-Session"] = "0b6f3c1e-52d4-4c8a-9a57-3e1f6d2b7c90"

local threads, size = {}, nil
good = 0 -- global, so that `done` can read it from the thread

function setup(thread)
  table.insert(threads, thread)
end

function init(args)
  size = tonumber(args[1])
end

function response(status, _, body)
  if status == 200 and body and #body == size then
    good = good + 1
  end
end

function done(summary, latency)
  local errors = summary.errors
  local bad = summary.requests + errors.connect + errors.read + errors.write + errors.timeout
  for _, thread in ipairs(threads) do
    bad = bad - thread:get("good")
  end
  print(("result %d %d %d %d"):format(summary.requests, bad, summary.duration, latency:percentile(99)))
end
