package sink

import "time"

// AwaitAcksFor shortens one attempt's wait for Splunk's acknowledgement.
func (s *Stream) AwaitAcksFor(patience time.Duration) { s.service.(*splunk).patience = patience }
