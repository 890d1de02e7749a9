# Part of every reply. An empty code means that the request was served.
string BAD_REQUEST=bad_request
string NOT_FOUND=not_found
string MISSING_DATA=no_data
string BUSY=busy
string TIMEOUT=timeout
string UNAVAILABLE=unavailable
string CANCELLED=cancelled
string STORAGE=storage
string INTERNAL=internal

string code
string message  # names the field, sensor, topic or node
