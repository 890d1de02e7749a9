# What the CFSU did with a result.
uint32 result_id
bool applied    # it is now in force
string message  # why it is not, and what to do
Change change   # from the result that was in force
