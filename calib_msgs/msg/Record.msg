# A stored result and its status.
uint32 result_id  # counts from 1, in the order of storing
Result result
bool in_force
bool expired
string note  # why it is not in force
builtin_interfaces/Time expires
