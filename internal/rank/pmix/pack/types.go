package pack

// Type is a PMIx data type code.
type Type uint16

// The types whose encoding is known, named as in pmix_common.h: TypeDataRange is its
// PMIX_DATA_RANGE. Where the name is shorter, a comment gives PMIx's.
const (
	TypeUndefined         Type = 0
	TypeBool              Type = 1
	TypeByte              Type = 2
	TypeString            Type = 3
	TypeSize              Type = 4
	TypePid               Type = 5
	TypeInt               Type = 6
	TypeInt8              Type = 7
	TypeInt16             Type = 8
	TypeInt32             Type = 9
	TypeInt64             Type = 10
	TypeUint              Type = 11
	TypeUint8             Type = 12
	TypeUint16            Type = 13
	TypeUint32            Type = 14
	TypeUint64            Type = 15
	TypeFloat             Type = 16
	TypeDouble            Type = 17
	TypeTimeval           Type = 18
	TypeTime              Type = 19
	TypeStatus            Type = 20
	TypeValue             Type = 21
	TypeProc              Type = 22
	TypeApp               Type = 23
	TypeInfo              Type = 24
	TypePdata             Type = 25
	TypeBuffer            Type = 26
	TypeBytes             Type = 27 // PMIX_BYTE_OBJECT
	TypeKval              Type = 28
	TypePersist           Type = 30
	TypePointer           Type = 31
	TypeScope             Type = 32
	TypeDataRange         Type = 33
	TypeCommand           Type = 34
	TypeInfoDirectives    Type = 35
	TypeDataType          Type = 36
	TypeProcState         Type = 37
	TypeProcInfo          Type = 38
	TypeArray             Type = 39 // PMIX_DATA_ARRAY
	TypeRank              Type = 40 // PMIX_PROC_RANK
	TypeQuery             Type = 41
	TypeCompressedString  Type = 42
	TypeAllocDirective    Type = 43
	TypeIOFChannel        Type = 45
	TypeEnvar             Type = 46
	TypeCoord             Type = 47
	TypeJobState          Type = 50
	TypeLinkState         Type = 51
	TypeProcCPUSet        Type = 52
	TypeDistance          Type = 54 // PMIX_DEVICE_DIST
	TypeEndpoint          Type = 55
	TypeDevType           Type = 57
	TypeLocType           Type = 58
	TypeCompressedBytes   Type = 59 // PMIX_COMPRESSED_BYTE_OBJECT
	TypeNamespace         Type = 60 // PMIX_PROC_NSPACE
	TypeDataBuffer        Type = 65
	TypeStorMedium        Type = 66
	TypeStorAccess        Type = 67
	TypeStorPersist       Type = 68
	TypeStorAccessType    Type = 69
	TypeDevice            Type = 70
	TypeResblockDirective Type = 71
	TypeResourceUnit      Type = 72
	TypeNodePid           Type = 73
	TypeAllocInherit      Type = 75
)
